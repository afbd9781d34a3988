const ARCHIVE_CURVES = [
  ["coverage", "Coverage", "The share of the archive's cells that are filled."],
  ["qd_score", "QD score", "The sum of how much better each elite is than the offset."],
];

function showFitness(history, suffix, direction) {
  const x = history.generation;
  const [best, mean, spread] = ["best", "mean", "spread"].map((name) => history[name + suffix]);
  const goal = { min: " Less is better.", max: " More is better." }[direction] ?? "";
  const title = suffix ? `Objective ${suffix}` : "Fitness";
  const section = card(`fitness${suffix}`, title, `The band is one standard deviation around the mean.${goal}`);
  // No one is better than the best, so the band ends there.
  const sides = [-1, 1].map((sign) =>
    mean.map((middle, i) => {
      const edge = middle + sign * spread[i];
      return !history.violation && sign * (best[i] - middle) >= 0 && sign * (edge - best[i]) > 0 ? best[i] : edge;
    }),
  );
  const traces = [
    ...band(x, ...sides, PALETTE[1], "mean"),
    line("mean", x, mean, PALETTE[1], { legendgroup: "mean" }),
    line("best", x, best, PALETTE[0]),
  ];
  const yaxis = fittingAxis([...best, ...mean]);
  plot(plotArea(section), traces, "generation", title.toLowerCase(), { yaxis, hovermode: "x unified" });
}

function showCurves({ history, directions, archive }) {
  const x = history.generation;
  const suffixes = "best0" in history && !("best" in history) ? [] : [""];
  while (suffixes[0] !== "" && `spread${suffixes.length}` in history) suffixes.push(String(suffixes.length));
  suffixes.forEach((suffix, number) => showFitness(history, suffix, directions[number]));

  const diversity = card("diversity", "Diversity", "The mean distance between genomes, over a few pairs.");
  plot(plotArea(diversity), [line("diversity", x, history.diversity, PALETTE[2])], "generation", "distance");

  const drawn = suffixes.flatMap((suffix) => ["best", "mean", "spread"].map((name) => name + suffix));
  for (const [name, title, meaning] of archive ? ARCHIVE_CURVES : []) {
    plot(plotArea(card(name, title, meaning)), [line(title, x, history[name], PALETTE[4])], "generation", title);
    drawn.push(name);
  }
  const isIdle = (name) => suffixes.some((suffix) => name === `nans${suffix}`) && !history[name].some(Boolean);
  const others = Object.keys(history).filter((name) => ![...drawn, "generation", "diversity"].includes(name) && !isIdle(name));
  if (!others.length) return;
  const section = card("logged", "Logged values", "The other columns of the history.");
  const traces = others.map((name, number) => line(name, x, history[name], colourOf(number + 3)));
  plot(plotArea(section), traces, "generation", "", { showlegend: true, hovermode: "x unified" });
}
