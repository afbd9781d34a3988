const ENDINGS = {
  generations: "its last generation", condition: "its stop condition", time: "the time limit",
  interrupt: "an interrupt", callback: "a callback",
};

function showOverview({ result, history, seed, params, verified, notes, hypervolume }) {
  const settings = Object.entries({ seed, ...params }).map(([name, value]) => `${name} = ${value}`);
  const proof = verified ? ` · running it again gave the same digest, ${result.digest.slice(0, 16)}` : "";
  document.querySelector("header").append(element("p", {}, settings.join(", ") + proof));
  const facts = [
    ["best fitness", result.best?.fitness],
    ["violation", result.best?.violation || undefined],
    ["best genome", typeof result.best?.genome === "string" ? result.best.genome : undefined],
    ["coverage", result.archive?.coverage],
    ["QD score", result.archive?.qd_score],
    ["on the front", result.front?.length],
    [hypervolume?.exact ? "hypervolume" : "approximate hypervolume", hypervolume?.value],
    ["its reference point", hypervolume?.reference],
    ...Object.entries(result.outputs ?? {}),
    ["generations", last(history.generation)],
    ["evaluations", result.evaluations],
    ["ended by", ENDINGS[result.stopped_by] ?? result.stopped_by ?? "has no result yet"],
  ];
  showFacts(facts.filter(([, value]) => value !== undefined), notes);
}

function showSource(source) {
  card("source", "Pipeline", "The source, as it was run.").append(element("pre", {}, source));
}

showOverview(report);
if (report.champions.length) showRace(report);
if (report.fronts.length) showFront(report);
if (report.archive) showArchive(report.archive, report.directions[0]);
showCurves(report);
if (report.species.length) showSpecies(report.species);
if (report.network) showNetwork(report.network);
// The source fills the place beside a lone card, if there is one.
const hasLoneCard = document.querySelectorAll("section:not(.wide)").length % 2;
if (hasLoneCard) showSource(report.source);
if (report.steps.length) showStepper(report.steps);
if (report.genes?.generations.length) showGenes(report.genes);
if (!hasLoneCard) showSource(report.source);
