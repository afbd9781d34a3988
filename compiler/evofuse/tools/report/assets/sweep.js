const FIGURES = { best: "best", q1: "lower quartile", median: "median", q3: "upper quartile", worst: "worst" };
const MAX_BANDS = 8;

const labelOf = (setting) => setting.label || "the defaults";

function showComparison(settings, objective, direction) {
  const suffix = objective.slice("best".length);
  const name = suffix ? `objective ${suffix}` : "fitness";
  const hasBands = settings.length <= MAX_BANDS;
  const explanation = `The best so far: its median over the seeds${hasBands ? ", in a band from quartile to quartile" : ""}.`;
  const section = card(`curves${suffix}`, `Best ${name}`, `${explanation} ${direction === "max" ? "More" : "Less"} is better.`, true);
  const shown = [...settings.entries()].filter(([, { curves }]) => curves?.[`median${suffix}`]);
  const traces = shown.flatMap(([number, setting]) => {
    const [x, colour, legendgroup] = [setting.curves.generation, colourOf(number), String(number)];
    const [low, median, high] = ["q1", "median", "q3"].map((figure) => setting.curves[figure + suffix]);
    return [...(hasBands ? band(x, low, high, colour, legendgroup) : []), line(labelOf(setting), x, median, colour, { legendgroup })];
  });
  const yaxis = fittingAxis(traces.flatMap((trace) => trace.y));
  plot(plotArea(section, "tall"), traces, "generation", name, { yaxis, showlegend: true, legend: { tracegroupgap: 0 } });
}

function showResults(settings, results) {
  const numbers = new Map(settings.map((setting, number) => [JSON.stringify(setting.values), number]));
  const rows = results.map((row) => {
    const number = numbers.get(JSON.stringify(row.setting));
    const label = element("span", {}, swatch(colourOf(number)), labelOf(settings[number]));
    const runs = row.scored === row.runs ? `${row.runs}` : `${row.runs}, of which ${row.scored} scored`;
    return [label, row.measure, runs, ...Object.keys(FIGURES).map((figure) => (row.scored ? formatted(row[figure]) : "–"))];
  });
  const table = listing(["setting", "measure", "runs", ...Object.values(FIGURES)], rows);
  const explain = ({ point, exact }) => ` The hypervolume is ${exact ? "exact" : "approximate"}, up to the point (${formatted(point)}). More is better.`;
  const notes = new Set(results.filter((row) => row.reference).map((row) => explain(row.reference)));
  card("results", "Results", `At the end of the runs, over the seeds.${[...notes].join("")}`, true).append(table);
}

showFacts([["settings", report.settings.length], ["seeds", report.results.reduce((most, row) => Math.max(most, row.runs), 0)]], []);
showErrors(report.errors);
const objectives = Object.assign({}, ...report.settings.map((setting) => setting.objectives));
for (const [objective, direction] of Object.entries(objectives)) showComparison(report.settings, objective, direction);
showResults(report.settings, report.results);
