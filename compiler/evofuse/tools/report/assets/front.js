const dots = (name, [x, y], marker) => ({ name, x, y, mode: "markers", marker });

/** With more than two objectives, choosers that set `axes` and call `draw`. */
function axisChoosers(names, axes, draw) {
  return (names.length > 2 ? [0, 1] : []).map((side) => {
    const choice = chooser(side ? "vertical axis" : "horizontal axis", names, (number) => {
      axes[side] = number;
      draw();
    });
    choice.selectedIndex = side;
    return choice;
  });
}

/** A line for each individual, across an axis for each objective. Plotly's own need WebGL, and cannot be clicked. */
function parallelCoordinates(area, individuals, picked, directions) {
  const objectives = individuals[0].fitness.map((_, number) => number);
  const extents = objectives.map((number) => extentOf(individuals.map((one) => one.fitness[number])));
  const height = (value, number) => (value - extents[number][0]) / (extents[number][1] - extents[number][0] || 1);
  const lines = (places, color, width, opacity) => {
    const along = (of) => places.flatMap((place) => [...objectives.map((number) => of(place, number)), null]);
    const [x, y] = [along((_, number) => number), along((place, number) => height(individuals[place].fitness[number], number))];
    const text = along((place, number) => formatted(individuals[place].fitness[number]));
    const look = { mode: "lines+markers", line: { color, width }, marker: { size: 3 + 2 * width }, opacity };
    return { x, y, text, hoverinfo: "text", customdata: along((place) => place), ...look };
  };
  const annotations = extents.flatMap((ends, x) =>
    ends.map((end, y) => ({ x, y, text: formatted(Number(end?.toPrecision(3))), showarrow: false, yshift: y ? 16 : -16, bgcolor: themed("card") })),
  );
  const ticktext = objectives.map((number) => `${number}<br>${directions[number] ?? ""}`);
  const xaxis = { tickvals: objectives, ticktext, tickangle: 0, range: [-0.3, objectives.length - 0.7], gridcolor: themed("soft"), fixedrange: true };
  const traces = [lines([...individuals.keys()], PALETTE[0], 1, 0.35), lines([picked], PALETTE[1], 3, 1)];
  const yaxis = { visible: false, range: [-0.15, 1.15], fixedrange: true };
  plot(area, traces, "objective", "", { xaxis, yaxis, annotations, showlegend: false, hoverdistance: 40, margin: { l: 8, r: 8, t: 28, b: 44 } });
}

function showFront(report) {
  const { solution: { individuals, count }, directions } = report;
  const some = individuals.length < count ? `, of which ${formatted(individuals.length)} are shown` : "";
  const explanation = `The best trade-offs: ${formatted(count)} on the front${some}. Click or touch one. The best compromise is picked at first.`;
  const pair = solutionCard(report, "Pareto front", explanation, true).appendChild(element("div", { className: "pair" }));
  const [left, right] = [0, 1].map(() => pair.appendChild(element("div")));
  const names = individuals[0].fitness.map((_, number) => objectiveName(number, directions));
  const axes = [0, 1];
  let picked = report.solution.picked;

  const parallel = names.length > 2 && plotArea(left, "parallel");
  left.append(element("div", { className: "controls" }, ...axisChoosers(names, axes, draw)));
  const scatter = plotArea(left, parallel ? "scatter" : "scatter square");
  const label = element("output");
  const stepper = (text, by) => element("button", { onclick: () => pick((picked + by + individuals.length) % individuals.length) }, text);
  right.append(element("div", { className: "controls" }, stepper("Previous", -1), stepper("Next", 1), label));
  const details = right.appendChild(element("div", { className: "picked" }));

  function draw() {
    const marks = (places, marker) => ({
      ...dots("", axes.map((axis) => places.map((place) => individuals[place].fitness[axis])), marker),
      customdata: places, text: places.map((place) => individuals[place].fitness.map(formatted).join("<br>")), hoverinfo: "text",
    });
    const traces = [marks([...individuals.keys()], { size: 7, color: PALETTE[0] }), marks([picked], { size: 13, color: PALETTE[1] })];
    plot(scatter, traces, names[axes[0]], names[axes[1]], { showlegend: false, hoverdistance: 40, uirevision: String(axes) });
    if (parallel) parallelCoordinates(parallel, individuals, picked, directions);
  }

  function pick(place) {
    picked = place;
    label.value = `no. ${picked + 1} of ${individuals.length}`;
    details.querySelectorAll(".plot").forEach((area) => Plotly.purge(area));
    details.replaceChildren();
    showIndividual(details, individuals[picked], report);
    draw();
  }

  pick(picked);
  for (const area of [scatter, parallel].filter(Boolean)) area.on("plotly_click", ({ points }) => pick(points[0].customdata));
}

function showObjectives({ fronts, directions }) {
  const section = card("front", "Towards the front", "The population's objectives, generation by generation.", true);
  const controls = section.appendChild(element("div", { className: "controls" }));
  const area = plotArea(section, "tall");
  const slider = element("input", { type: "range", ariaLabel: "generation", max: fronts.length - 1 });
  const label = element("output");
  const names = directions.map((_, number) => objectiveName(number, directions));
  const axes = [0, 1];
  let position = fronts.length - 1;

  function draw() {
    const now = fronts[(slider.value = Math.floor(position))];
    const all = axes.map((axis) => fronts.flatMap((front) => front.points[axis]));
    const color = fronts.flatMap((front, number) => front.points[0].map(() => number));
    const colorscale = [[0, themed("faint")], [1, PALETTE[0]]];
    const traces = [
      dots("other generations", all, { size: 4, color, colorscale, opacity: 0.5 }),
      dots(`generation ${now.generation}`, axes.map((axis) => now.points[axis]), { size: 7, color: PALETTE[1] }),
    ];
    label.value = `generation ${now.generation}`;
    plot(area, traces, names[axes[0]], names[axes[1]], { uirevision: String(axes) });
  }

  const play = playButton(
    (seconds) => {
      position = Math.min(position + 4 * seconds, fronts.length - 1);
      if (Math.floor(position) !== slider.valueAsNumber) draw();
      return position < fronts.length - 1;
    },
    () => (position %= fronts.length - 1 || 1),
  );
  slider.oninput = () => {
    position = slider.valueAsNumber;
    draw();
  };
  controls.append(play, slider, label, ...axisChoosers(names, axes, draw));
  draw();
}
