const FIGURES = ["best", "q1", "median", "q3", "worst"];
const MOST_BANDS = 10;

function showTable(results) {
  const section = card("results", "Results", "A run with no feasible result counts as the worst.", true);
  const rows = results.map((row) => [
    ...Object.values(row.setting), row.measure, ...["runs", "scored", ...FIGURES].map((name) => formatted(row[name])),
  ]);
  section.append(listing([...Object.keys(results[0].setting), "measure", "runs", "scored", ...FIGURES], rows));
}

function showComparison(settings, objective) {
  const suffix = objective.slice("best".length);
  const shown = settings.filter(({ objectives }) => objective in objectives);
  const banded = shown.length <= MOST_BANDS;
  const goal = shown[0].objectives[objective] === "min" ? "Less" : "More";
  const explanation = `The median of the best so far${banded ? ", with the quartiles as a band" : ""}. ${goal} is better.`;
  const section = card(`fitness${suffix}`, suffix ? `Objective ${suffix}` : "Fitness", explanation, true);
  const traces = shown.flatMap(({ label, curves }, number) => {
    const [x, colour, legendgroup] = [curves.generation, colourOf(number), String(number)];
    return [
      ...(banded ? band(x, curves[`q1${suffix}`], curves[`q3${suffix}`], colour, legendgroup) : []),
      line(label, x, curves[`median${suffix}`], colour, { legendgroup }),
    ];
  });
  const yaxis = { type: needsLogarithm(traces.flatMap(({ y }) => y)) ? "log" : "linear" };
  const legend = { orientation: "v", x: 1.01, y: 1 };
  plot(plotArea(section), traces, "generation", "best so far", { yaxis, legend, showlegend: true });
}

for (const objective of new Set(report.settings.flatMap(({ objectives }) => Object.keys(objectives)))) {
  showComparison(report.settings, objective);
}
showTable(report.results);
