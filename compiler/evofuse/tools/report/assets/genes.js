function showGenes({ generations, genes, total }) {
  const explanation = "How much each gene varies over the population, and the values of one. Click a row to choose it.";
  const share = total > genes.length ? ` ${genes.length} of the ${formatted(total)} genes are shown, evenly spaced.` : "";
  const section = card("genes", "Genes over time", explanation + share, true);
  const choice = chooser("gene", genes.map((gene) => gene.name), showValues);
  section.append(element("div", { className: "controls" }, choice));
  const pair = section.appendChild(element("div", { className: "pair" }));
  const [overview, detail] = [plotArea(pair, "tall"), plotArea(pair, "tall")];
  const heatmap = (y, z, title, more) => ({
    type: "heatmap", x: generations, y, z, zmin: 0, colorscale: BLUES,
    colorbar: { thickness: 10, outlinewidth: 0, title: { text: title, side: "right" } }, ...more,
  });

  function showValues(number) {
    const { name, levels, labels, shares } = genes[(choice.selectedIndex = number)];
    const named = typeof levels[0] === "string";
    const percentages = shares.map((row) => row.map((share) => share / 10));
    const hovertemplate = "generation %{x}<br>%{text}: %{z}%<extra></extra>";
    const text = labels.map((label) => generations.map(() => literal(label)));
    // Most of the scale goes to the small shares, which would otherwise vanish beside a gene that has settled.
    const colorscale = BLUES.map(([place, colour]) => [place * place, colour]);
    const trace = heatmap(named ? levels.map(literal) : levels, percentages, "% of the population", { hovertemplate, text, colorscale });
    const ticks = levels.length <= 12 ? { tickvals: levels } : {};
    plot(detail, [trace], "generation", name, { yaxis: named ? { type: "category", tickfont: { size: 10 } } : ticks });
  }

  const hovertemplate = "generation %{x}<br>%{y}: %{z}<extra></extra>";
  const spreads = heatmap(genes.map((gene) => literal(gene.name)), genes.map((gene) => gene.spread), "spread", { hovertemplate });
  plot(overview, [spreads], "generation", "", { yaxis: { type: "category", autorange: "reversed" } }).then(() =>
    overview.on("plotly_click", ({ points }) => showValues(points[0].pointIndex[0])),
  );
  showValues(0);
}
