function showArchive({ shape, bounds, cells, behaviours, fitness }, direction) {
  const section = card("archive", "Archive", "The fitness of each cell's elite. The colour that stands out most is best. Point at a cell.");
  const controls = section.appendChild(element("div", { className: "controls" }));
  const area = plotArea(section, "tall");
  const names = behaviours[0].map((_, axis) => `behaviour ${axis}`);
  const axes = [0, Math.min(1, names.length - 1)];
  const colours = { colorscale: [[0, themed("chosen")], ...BLUES.slice(1)], reversescale: direction === "min" };
  const label = (i) => `cell ${cells[i]}<br>fitness ${formatted(fitness[i])}<br>behaviour ${formatted(behaviours[i])}`;
  const isBetter = (a, b) => (direction === "min" ? a < b : a > b);

  /** With more than two axes, a square shows the best elite behind it. */
  function squares() {
    const edges = (axis) =>
      Array.from({ length: shape[axis] + 1 }, (_, i) => bounds[0][axis] + ((bounds[1][axis] - bounds[0][axis]) * i) / shape[axis]);
    const place = (cell, axis) => Math.floor(cell / shape.slice(axis + 1).reduce((a, b) => a * b, 1)) % shape[axis];
    const [z, text] = [0, 1].map(() => Array.from({ length: shape[axes[1]] }, () => Array(shape[axes[0]]).fill(null)));
    cells.forEach((cell, i) => {
      const [x, y] = axes.map((axis) => place(cell, axis));
      if (z[y][x] === null || isBetter(fitness[i], z[y][x])) [z[y][x], text[y][x]] = [fitness[i], label(i)];
    });
    return { type: "heatmap", x: edges(axes[0]), y: edges(axes[1]), z, text, hoverongaps: false, ...colours };
  }

  function dots() {
    const [x, y] = axes.map((axis) => behaviours.map((point) => point[axis]));
    const marker = { color: fitness, size: 8, showscale: true, ...colours };
    return { x, y: names.length > 1 ? y : fitness, mode: "markers", marker, text: cells.map((_, i) => label(i)) };
  }

  function draw() {
    const trace = bounds && axes[0] !== axes[1] ? squares() : dots();
    plot(area, [{ ...trace, hoverinfo: "text" }], names[axes[0]], names.length > 1 ? names[axes[1]] : "fitness");
  }

  for (const side of names.length > 2 ? [0, 1] : []) {
    const choice = chooser(side ? "vertical axis" : "horizontal axis", names, (axis) => {
      axes[side] = axis;
      draw();
    });
    choice.selectedIndex = side;
    controls.append(choice);
  }
  draw();
}
