function showFront({ fronts, directions, result }) {
  const section = card("front", "Pareto front", "The best trade-offs at the end, and the population on its way there.", true);
  const controls = section.appendChild(element("div", { className: "controls" }));
  const pair = section.appendChild(element("div", { className: "pair" }));
  const [closeUp, area] = [result.front && plotArea(pair, "tall"), plotArea(pair, "tall")];
  const slider = element("input", { type: "range", ariaLabel: "generation", max: fronts.length - 1 });
  const label = element("output");
  const names = directions.map((direction, number) => `objective ${number} (${direction}imised)`);
  const axes = [0, 1];
  let position = fronts.length - 1;

  function draw() {
    const now = fronts[(slider.value = Math.floor(position))];
    const dots = (name, [x, y], marker) => ({ name, x, y, mode: "markers", marker });
    const all = axes.map((axis) => fronts.flatMap((front) => front.points[axis]));
    const color = fronts.flatMap((front, number) => front.points[0].map(() => number));
    const winners = axes.map((axis) => (result.front ?? []).map((one) => Number(one.fitness[axis])));
    const colorscale = [[0, "#cbd2dd"], [1, "#6b9cf0"]];
    const traces = [
      dots("other generations", all, { size: 4, color, colorscale, opacity: 0.6 }),
      dots(`generation ${now.generation}`, axes.map((axis) => now.points[axis]), { size: 7, color: PALETTE[1] }),
    ];
    const front = [dots("the last front", winners, { size: 7, color: PALETTE[0] })];
    if (closeUp) plot(closeUp, front, names[axes[0]], names[axes[1]], { showlegend: true, uirevision: String(axes) });
    label.value = `generation ${now.generation}`;
    plot(area, traces, names[axes[0]], names[axes[1]], { uirevision: String(axes) });
  }

  const play = playButton(
    (seconds) => {
      position = Math.min(position + 4 * seconds, fronts.length - 1);
      if (Math.floor(position) !== slider.valueAsNumber) draw();
      return position < fronts.length - 1;
    },
    () => (position %= fronts.length - 1 || 1),
  );
  slider.oninput = () => {
    position = slider.valueAsNumber;
    draw();
  };
  controls.append(play, slider, label);
  for (const side of directions.length > 2 ? [0, 1] : []) {
    const choice = chooser(side ? "vertical axis" : "horizontal axis", names, (number) => {
      axes[side] = number;
      draw();
    });
    choice.selectedIndex = side;
    controls.append(choice);
  }
  draw();
}
