const MAX_SPECIES = 60;

function showSpecies(censuses) {
  const section = card("species", "Species", "Each band is one species, as high as it has members.");
  const totals = new Map();
  for (const { sizes } of censuses) {
    for (const [name, size] of Object.entries(sizes)) totals.set(name, (totals.get(name) ?? 0) + size);
  }
  const largest = new Set([...totals.keys()].sort((a, b) => totals.get(b) - totals.get(a)).slice(0, MAX_SPECIES));
  const x = censuses.map((census) => census.generation);
  const layer = (name, y, fillcolor) => ({
    name, x, y, fillcolor, stackgroup: "all", mode: "lines", line: { width: 0.5, color: themed("card") },
    hoveron: "fills", hoverinfo: "name",
  });
  const traces = [...totals.keys()]
    .filter((name) => largest.has(name))
    .map((name, number) => layer(`species ${name}`, censuses.map(({ sizes }) => sizes[name] ?? 0), `${colourOf(number)}cc`));
  const rest = ({ sizes }) => Object.entries(sizes).reduce((sum, [name, size]) => sum + size * !largest.has(name), 0);
  if (totals.size > largest.size) traces.push(layer("the others", censuses.map(rest), themed("faint")));
  plot(plotArea(section), traces, "generation", "individuals", { showlegend: false });
}
