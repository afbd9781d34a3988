const goalOf = (direction) => (direction ? ` (${direction}imised)` : "");
const objectiveName = (number, directions) => `objective ${number}${goalOf(directions[number])}`;

function showIndividual(parent, { fitness, violation, genome }, { directions, history }) {
  const scores = fitness.map((value, number) => [fitness.length > 1 ? objectiveName(number, directions) : `fitness${goalOf(directions[0])}`, precise(value)]);
  const reason = violation ? `violation ${precise(violation)}` : history.violation ? "it meets every constraint" : "there are no constraints";
  const tile = ([name, value], className = "") => element("div", { className }, element("dt", {}, name), element("dd", {}, value));
  const verdict = tile([reason, violation ? "Infeasible" : "Feasible"], violation ? "infeasible" : "feasible");
  parent.append(element("dl", { className: "facts" }, ...scores.map((score) => tile(score)), verdict), element("h3", {}, "Genome"));
  showPicture(parent.appendChild(element("div", { className: "genome" })), genome);
}

/** Gives the card. */
function solutionCard({ solution, result }, title, explanation, wide) {
  const isInfeasible = solution.individuals.every((one) => one.violation);
  const soFar = result.stopped_by ? "" : ` The run has no result, so this is as of generation ${formatted(solution.generation)}.`;
  const section = card("solution", isInfeasible ? "No feasible solution" : title, (isInfeasible ? "" : explanation) + soFar, wide);
  if (isInfeasible) section.append(element("p", { className: "alarm" }, "INFEASIBLE: no individual met the constraints. What is shown has the least violation."));
  return section;
}

function showBest(report) {
  const section = solutionCard(report, "Best solution", report.archive ? "The best elite of the archive." : "");
  showIndividual(section, report.solution.individuals[0], report);
}

/** An output that is drawn gets a card, and the others join the best solution. */
function showOutputs(outputs, isFront) {
  const isDrawn = ([, { form }]) => ["points", "matrix"].includes(form);
  const values = outputs.filter((output) => !isDrawn(output));
  if (values.length) {
    const best = !isFront && document.querySelector("#solution");
    const parent = best ? best.appendChild(element("div", { id: "outputs" }, element("h3", {}, "Outputs"))) : card("outputs", "Outputs", "", true);
    showPicture(parent, { form: "fields", values });
  }
  outputs.filter(isDrawn).forEach(([name, picture], number) => {
    const size = picture.form === "points" ? `${formatted(picture.length)} points` : `${formatted(picture.length)} × ${formatted(picture.width)} numbers`;
    showPicture(card(`output${number}`, name, `An output of ${size}.`), picture);
  });
}
