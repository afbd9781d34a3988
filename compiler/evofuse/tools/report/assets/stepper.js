const PARENT_COLOURS = ["#8fb8ff", "#ffc66e", "#86dfba", "#dcaef0", "#9fe3f2", "#d6d97a"];
const MOST_WRITTEN = 6; // A population with more long genes than this shows them as shades.
const SECONDS_PER_MOMENT = 0.6;

const parentColour = (number) => PARENT_COLOURS[number % PARENT_COLOURS.length];
const parentName = (number) => String.fromCharCode(65 + number);

/** `origin` has a bit for each parent that has the gene. */
function paint(box, origin) {
  const colours = [...origin.toString(2)].reverse().flatMap((bit, number) => (bit === "1" ? [parentColour(number)] : []));
  const stops = colours.map((colour, i) => `${colour} ${(100 * i) / colours.length}% ${(100 * (i + 1)) / colours.length}%`);
  box.style.background = `linear-gradient(135deg, ${stops})`;
  box.classList.add("inherited");
}

/** What the stepper can stop at in one generation. */
function momentsOf(record) {
  const births = record.children.flatMap((child, number) =>
    Array.from({ length: child.steps.length + 1 }, (_, done) => ({ kind: "birth", number, done })),
  );
  const kinds = ["population", "fitness", ...(record.chances.length ? ["chances"] : [])];
  return [...kinds.map((kind) => ({ kind })), ...births, { kind: "next" }];
}

function captionOf(record, { kind, number, done }) {
  const survivors = record.new.filter((member) => member.child === null).length;
  const plain = {
    population: `Generation ${record.generation} is bred from these ${record.old.length} individuals.`,
    fitness: "Each of them has a fitness.",
    chances: `This is the chance that ${record.chances.map((own) => own.operator).join(" or ")} gives each, in one pick.`,
    next: `Generation ${record.generation}: ${record.new.length - survivors} children, and ${survivors} who live on.`,
  };
  if (kind !== "birth") return plain[kind];
  const { parents, steps, fitness } = record.children[number];
  const child = `Child ${number + 1} of ${record.children.length}`;
  if (!done) {
    const named = parents.map(({ place, picker }, k) =>
      `parent ${parentName(k)} is ${place === null ? "from outside the population" : `no. ${place + 1}`}${picker ? ` (${picker})` : ""}`,
    );
    return `${child}: ${named.join(", and ") || "it has no parent"}.`;
  }
  const { operator, inputs, changed } = steps[done - 1];
  const count = `${changed.length || "none"} of these genes`;
  const deed = inputs > 1 ? `combines the parents${changed.length ? `, and gives new values to ${count}` : ""}` : `changes ${count}`;
  return `${child}: ${operator} ${deed}.${done === steps.length && fitness ? ` Its fitness is ${scoreOf(record.children[number])}.` : ""}`;
}

/** The gene with the fewest digits, from three on, that tell it from the `others` that differ from it. */
function shortened(gene, others) {
  if (!gene.includes(".") || !Number.isFinite(Number(gene))) return gene;
  const rounded = (text, digits) => Number(Number(text).toPrecision(digits));
  for (let digits = 3; digits < 17; digits++) {
    const own = rounded(gene, digits);
    if (others.every((other) => other === gene || !other || rounded(other, digits) !== own)) return String(own);
  }
  return gene;
}

/** A head for each field, over all its genes. */
function fieldHeads(names) {
  const heads = [];
  for (const name of names) {
    const field = name.replace(/\[\d+\]$/, "");
    if (last(heads)?.textContent === field) last(heads).colSpan++;
    else heads.push(element("th", {}, element("span", {}, field)));
  }
  return heads;
}

const cell = (text) => element("td", {}, text);

class GenerationView {
  constructor(record) {
    this.record = record;
    const genomes = [...record.old, ...record.children.map((child) => last(child.steps))].map((one) => one.genes);
    this.hasLongGenes = genomes.some((genes) => genes.some((gene) => gene.length > 3));
    this.isShaded = this.hasLongGenes && record.names.length > MOST_WRITTEN;
    this.ranges = record.names.map((_, j) => {
      const values = genomes.map((genes) => parseFloat(genes[j])).filter(Number.isFinite);
      return [Math.min(...values), Math.max(...values)];
    });
  }

  /** The `columns` stand before the genes, where they are in view however many genes there are. */
  head(...columns) {
    const fields = fieldHeads(this.record.names);
    const className = fields.length > MOST_WRITTEN ? "head upright" : "head";
    return element("tr", { className }, ...["", ...columns].map((name) => element("th", {}, name)), ...fields);
  }

  /** Genes are written so that they differ from those of the `compared` genomes. With null, they are shades. */
  row(label, genes, origins, compared, ...cells) {
    const boxes = genes.map((gene, j) => {
      const short = compared ? shortened(gene, compared.map((other) => other[j])) : "";
      const box = element("td", { className: "gene", title: `${this.record.names[j]} = ${gene}` }, short);
      const [low, high] = this.ranges[j];
      if (!gene && origins?.[j] !== 0) box.style.background = "none"; // A network lacks this gene.
      else if (origins?.[j]) paint(box, origins[j]);
      else if (origins) box.classList.add("changed");
      else if (!compared) box.style.background = `rgba(110, 125, 150, ${0.1 + (0.6 * (gene - low)) / (high - low) || 0.1})`;
      return box;
    });
    return element("tr", {}, element("th", {}, label), ...cells, ...boxes);
  }

  population(moment) {
    const { old, chances, children } = this.record;
    const parents = moment.kind === "birth" ? children[moment.number].parents : [];
    const showsChances = !["population", "fitness"].includes(moment.kind);
    const rows = old.map((member, place) => {
      const origin = parents.reduce((bits, parent, k) => bits | ((parent.place === place) << k), 0);
      const bars = (showsChances ? chances : []).map(({ shares }) => {
        const bar = element("i");
        bar.style.width = `${(40 * shares[place]) / Math.max(...shares)}px`;
        return element("td", { className: "chance" }, bar, `${(100 * shares[place]).toFixed(old.length > 24 ? 1 : 0)}%`);
      });
      const fitness = cell(moment.kind === "population" ? "" : scoreOf(member));
      const row = this.row(place + 1, member.genes, origin && member.genes.map(() => origin) || null, this.isShaded ? null : [], fitness, ...bars);
      row.className = origin ? "parent" : "";
      return row;
    });
    return [this.head("fitness", ...(showsChances ? chances : []).map(() => "chance")), ...rows];
  }

  bench({ kind, number, done }) {
    if (kind !== "birth") return [];
    const { parents, steps } = this.record.children[number];
    const genomes = [...parents, ...steps].map((one) => one.genes);
    return [
      this.head(),
      ...parents.map(({ genes }, k) => this.row(`parent ${parentName(k)}`, genes, genes.map(() => 1 << k), genomes)),
      ...steps.slice(0, done).map((step) => this.row(step.operator, step.genes, step.origins, genomes)),
    ];
  }

  offspring({ kind, number, done }) {
    const { children } = this.record;
    const row = (label, genes, origins, score) => this.row(label, genes, origins, this.isShaded ? null : [], cell(score));
    if (kind === "next") {
      return this.record.new.map((member) => {
        const label = member.child !== null ? `child ${member.child + 1}` : member.place !== null ? `no. ${member.place + 1}` : "";
        return row(label, member.genes, member.child === null ? null : last(children[member.child].steps).origins, scoreOf(member));
      });
    }
    const born = kind === "birth" ? children.slice(0, number + (done === children[number].steps.length)) : [];
    return born.map(({ steps, ...score }, i) => row(`child ${i + 1}`, last(steps).genes, last(steps).origins, score.fitness ? scoreOf(score) : ""));
  }
}

function scoreOf({ fitness, violation }) {
  return formatted(fitness) + (violation ? " (infeasible)" : "");
}

function stepperLegend() {
  const sample = (text, origin) => {
    const made = element("span", { className: origin ? "" : "changed" }, text);
    if (origin) paint(made, origin);
    return made;
  };
  const samples = [sample("from A", 1), sample("from B", 2), sample("both have it", 3), sample("mutated or new", 0)];
  return element("div", { className: "legend" }, ...samples);
}

function showStepper(records) {
  const extent = records[0].length > records[0].names.length ? ` The first ${records[0].names.length} genes are shown.` : "";
  const keys = "Space or → steps on, ← steps back, and L plays or pauses.";
  const section = card("stepper", "One generation, step by step", keys + extent, true);
  const views = records.map((record) => new GenerationView(record));
  const moments = records.flatMap((record, at) => momentsOf(record).map((moment) => ({ ...moment, at })));
  const caption = element("p", { className: "caption", ariaLive: "polite" });
  const [bench, old, young] = ["bench", "people old", "people young"].map((className) => element("div", { className }));
  const [oldTitle, youngTitle] = [element("h3"), element("h3")];
  const pair = element("div", { className: "pair" }, element("div", {}, oldTitle, old), element("div", {}, youngTitle, young));
  const stage = element("div", {}, caption, bench, pair);
  const slider = element("input", { type: "range", ariaLabel: "step" });
  let [position, waited] = [0, 0];

  const startOf = (at) => moments.findIndex((moment) => moment.at === at);
  const choice = chooser("generation", records.map((record) => `generation ${record.generation}`), (at) => go(startOf(at)));

  function go(wanted) {
    const moment = moments[(position = Math.max(0, Math.min(wanted, moments.length - 1)))];
    const [view, record] = [views[moment.at], records[moment.at]];
    stage.className = view.isShaded ? "long" : !view.hasLongGenes && record.names.length <= 10 ? "narrow" : "";
    caption.textContent = captionOf(record, moment);
    oldTitle.textContent = `Generation ${record.generation - 1}`;
    youngTitle.textContent = moment.kind === "next" ? `Generation ${record.generation}` : "Children";
    for (const [holder, rows] of [[bench, view.bench(moment)], [old, view.population(moment)], [young, [view.head("fitness"), ...view.offspring(moment)]]]) {
      holder.replaceChildren(element("table", {}, ...rows));
    }
    old.scrollTop = (old.querySelector(".parent")?.offsetTop ?? 0) - old.querySelector(".head").offsetHeight - 40;
    const changed = bench.querySelector("tr:last-child .changed");
    bench.scrollLeft = changed ? changed.offsetLeft + changed.offsetWidth + 24 - bench.clientWidth : 0;
    young.scrollTop = moment.kind === "next" ? 0 : young.scrollHeight;
    choice.selectedIndex = moment.at;
    [slider.max, slider.value] = [momentsOf(record).length - 1, position - startOf(moment.at)];
  }

  const play = playButton(
    (seconds) => {
      if ((waited += seconds) >= SECONDS_PER_MOMENT) {
        waited = 0;
        go(position + 1);
      }
      return position < moments.length - 1;
    },
    () => go(position % (moments.length - 1)),
  );
  const stepBy = (steps) => () => {
    play.pause();
    go(position + steps);
  };
  slider.oninput = () => go(startOf(moments[position].at) + slider.valueAsNumber);
  const buttons = [element("button", { onclick: stepBy(-1) }, "Back"), element("button", { onclick: stepBy(1) }, "Step"), play];
  section.append(element("div", { className: "controls" }, choice, ...buttons, slider, stepperLegend()), stage);

  const actions = { " ": stepBy(1), ArrowRight: stepBy(1), ArrowLeft: stepBy(-1), l: play.onclick, L: play.onclick };
  document.addEventListener("keydown", (event) => {
    const { top, bottom } = section.getBoundingClientRect();
    const isInUse = (top < 0.75 * innerHeight && bottom > 0.25 * innerHeight) || (section.contains(event.target) && top < innerHeight && bottom > 0);
    const isTaken = event.target.matches("input") && event.key.startsWith("Arrow");
    if (!actions[event.key] || !isInUse || isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  });
  go(0);
}
