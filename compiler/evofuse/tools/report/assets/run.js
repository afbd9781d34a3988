const ENDINGS = {
  generations: "its last generation", condition: "its stop condition", time: "the time limit",
  interrupt: "an interrupt", callback: "a callback",
};

function changeInWords({ generation, params, files, rescored }) {
  const when = `changed after generation ${formatted(generation)}`;
  const sentences = [
    ...params.map(({ name, old, new: now }) => `${name} ${when},${old === null ? "" : ` from ${precise(old)}`} to ${precise(now)}.`),
    ...files.map((file) => `${file} ${when}.`),
  ];
  const scoring = sentences.length ? "Everyone was then scored again." : `Everyone was scored again after generation ${formatted(generation)}.`;
  return [...sentences, ...(rescored ? [scoring] : [])].join(" ");
}

function showOverview({ result = {}, history, seed, params, changes, errors, verified, notes, hypervolume }) {
  const settings = Object.entries({ seed, ...params }).map(([name, value]) => `${name} = ${value}`);
  const proof = verified ? ` · running it again gave the same digest, ${result.digest.slice(0, 16)}` : "";
  document.querySelector("header").append(element("p", {}, settings.join(", ") + proof));
  const facts = [
    ["coverage", result.archive?.coverage],
    ["QD score", result.archive?.qd_score],
    [hypervolume?.exact ? "hypervolume" : "approximate hypervolume", hypervolume?.value],
    ["its reference point", hypervolume?.reference],
    ["generations", history?.generation.at(-1)],
    ["evaluations", result.evaluations],
    ["ended by", ENDINGS[result.stopped_by] ?? result.stopped_by ?? (errors.length ? "an error" : "has no result yet")],
  ];
  showFacts(facts.filter(([, value]) => value !== undefined), [...changes.map(changeInWords), ...notes]);
}

function showSource(source) {
  card("source", "Pipeline", "The source, as it was run.").append(element("pre", {}, source));
}

function showRun(report) {
  const isFront = report.solution?.individuals[0].fitness.length > 1;
  if (report.archive) showArchive(report.archive, report.directions[0]);
  if (report.solution) (isFront ? showFront : showBest)(report);
  showOutputs(report.outputs, isFront);
  if (report.network) showNetwork(report.network);
  if (report.champions.length) showRace(report);
  if (report.fronts.length) showObjectives(report);
  showCurves(report);
  if (report.species.length) showSpecies(report.species);
  // The source fills the place beside a lone card, if there is one.
  const hasLoneCard = document.querySelectorAll("section:not(.wide):not(:has(~ .wide))").length % 2;
  if (hasLoneCard) showSource(report.source);
  if (report.steps.length) showStepper(report.steps);
  if (report.genes?.generations.length) showGenes(report.genes);
  if (!hasLoneCard) showSource(report.source);
}

showOverview(report);
showErrors(report.errors);
if (report.history) showRun(report);
else showSource(report.source);
