const FIGURES = { best: "best", q1: "lower quartile", median: "median", q3: "upper quartile", worst: "worst" };
const MAX_BANDS = 8;
const MAX_NAMED = 3; // Of settings that tie.

const labelOf = (setting) => setting.label || "the defaults";

const goalOf = (direction) => `${direction === "max" ? "more" : "less"} is better`;

function showComparison({ settings, results }, objective, direction) {
  const suffix = objective.slice("best".length);
  const name = suffix ? `objective ${suffix}` : "fitness";
  const hasBands = settings.length <= MAX_BANDS;
  const explanation = `The best so far: its median over the seeds${hasBands ? ", in a band from quartile to quartile" : ""}.`;
  const isMeasured = results.some((row) => row.measure === objective);
  const role = isMeasured ? `Of ${name}, ${goalOf(direction)}.` : `The table compares ${results[0].measure} instead.`;
  const section = card(`curves${suffix}`, `Best ${name}`, `${explanation} ${role}`, true);
  const shown = [...settings.entries()].filter(([, { curves }]) => curves?.[`median${suffix}`]);
  const traces = shown.flatMap(([number, setting]) => {
    const [x, colour, legendgroup] = [setting.curves.generation, colourOf(number), String(number)];
    const [low, median, high] = ["q1", "median", "q3"].map((figure) => setting.curves[figure + suffix]);
    return [...(hasBands ? band(x, low, high, colour, legendgroup) : []), line(labelOf(setting), x, median, colour, { legendgroup })];
  });
  const yaxis = fittingAxis(traces.flatMap((trace) => trace.y));
  const below = { orientation: "h", yref: "container", y: 0, yanchor: "bottom" };
  const legend = { tracegroupgap: 0, ...(innerWidth < 700 ? below : {}) };
  plot(plotArea(section, "tall"), traces, "generation", name, { yaxis, showlegend: true, legend });
}

/** The rows of one measure that have the best median. */
function winnersOf(rows) {
  const cost = ({ median, direction }) => (direction === "max" ? -1 : 1) * Number(String(median).replace("inf", "Infinity"));
  const least = rows.map(cost).reduce((a, b) => (b < a ? b : a), Infinity);
  return rows.filter((row) => cost(row) === least);
}

function showResults({ settings, results }) {
  const numbers = new Map(settings.map((setting, number) => [JSON.stringify(setting.values), number]));
  const numberOf = (row) => numbers.get(JSON.stringify(row.setting));
  const rows = results.map((row) => {
    const number = numberOf(row);
    const label = element("span", {}, swatch(colourOf(number)), labelOf(settings[number]));
    const runs = row.scored === row.runs ? `${row.runs}` : `${row.runs}, of which ${row.scored} scored`;
    return [label, row.measure, runs, ...Object.keys(FIGURES).map((figure) => (row.scored ? formatted(row[figure]) : "–"))];
  });
  const table = listing(["setting", "measure", "runs", ...Object.values(FIGURES)], rows);
  const explain = ({ point, exact }) => ` The hypervolume is ${exact ? "exact" : "approximate"}, up to the point (${formatted(point)}).`;
  const notes = new Set(results.filter((row) => row.reference).map((row) => explain(row.reference)));
  const section = card("results", "Results", `At the end of the runs, over the seeds.${[...notes].join("")}`, true);
  for (const [measure, own] of Map.groupBy(results, (row) => row.measure)) {
    const winners = winnersOf(own);
    const names = winners.slice(0, MAX_NAMED).map((row) => labelOf(settings[numberOf(row)]));
    if (winners.length > MAX_NAMED) names.push(`${winners.length - MAX_NAMED} more`);
    const verdict = winners.length ? ` The best median is ${formatted(winners[0].median)}, with ${names.join(" and ")}.` : "";
    section.append(element("p", { className: "verdict" }, `By “${measure}”, ${goalOf(own[0].direction)}.${verdict}`));
    for (const row of winners) table.rows[results.indexOf(row) + 1].classList.add("chosen");
  }
  section.append(element("div", { className: "scrolls" }, table));
}

function showOverview({ settings, results, params, seeds, finished }) {
  const shared = Object.entries(params).map(([name, value]) => `${name} = ${value}`);
  document.querySelector("header").append(element("p", {}, shared.join(", ")));
  const runs = new Map(results.map((row) => [JSON.stringify(row.setting), row.runs]));
  const done = [...runs.values()].reduce((a, b) => a + b, 0);
  const note = `This sweep has not finished, and ${done} of its ${seeds * settings.length} runs are counted. The same command goes on with it.`;
  showFacts([["settings", settings.length], ["seeds", seeds]], finished ? [] : [note]);
}

showOverview(report);
showErrors(report.errors);
showResults(report);
for (const [objective, direction] of Object.entries(report.objectives)) showComparison(report, objective, direction);
