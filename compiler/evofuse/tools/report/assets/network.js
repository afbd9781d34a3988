function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function showNetwork({ columns, links, summary, activation }) {
  const key = `Blue is positive, orange negative and dashed disabled. The activation is ${activation}.`;
  const section = card("network", "Best network", `${summary} ${key}`);
  const [width, height, margin] = [640, 400, 56];
  const radius = Math.max(Math.min(14, height / Math.max(...columns.map((column) => column.length)) / 2.6), 2);
  const signed = (weight) => PALETTE[weight < 0 ? 1 : 0];
  const places = new Map();
  const nodes = columns.flatMap((column, depth) =>
    column.map((node, number) => {
      const isEnd = depth === 0 || depth === columns.length - 1;
      // Lone hidden nodes are staggered, so that they do not sit on the links that pass them.
      const shift = !isEnd && column.length === 1 ? (depth % 2 ? -0.17 : 0.17) : 0;
      const x = margin + ((width - 2 * margin) * depth) / (columns.length - 1);
      const y = height * ((number + 0.5) / column.length + shift);
      places.set(node.id, [x, y]);
      const stroke = depth ? signed(node.bias) : "#64748b";
      const hint = shape("title", {}, depth ? `bias ${formatted(node.bias)}` : `input ${number}`);
      const circle = shape("circle", { cx: x, cy: y, r: radius, fill: "#fff", stroke, "stroke-width": 2 }, hint);
      const anchor = { x: x + (depth ? 1 : -1) * (radius + 5), y: y + 4, "text-anchor": depth ? "start" : "end" };
      return shape("g", {}, circle, isEnd && radius > 4 ? shape("text", anchor, `${depth ? "out" : "in"} ${number}`) : "");
    }),
  );
  const strongest = links.reduce((most, [, , weight]) => Math.max(most, Math.abs(weight)), 1e-30);
  const isDense = links.length > 80;
  const paths = links.map(([source, target, weight, enabled]) => {
    const [[x1, y1], [x2, y2]] = [places.get(source), places.get(target)];
    const strength = Math.abs(weight) / strongest;
    const middle = (x1 + x2) / 2;
    const sideways = x1 === x2 && y1 !== y2;
    const bend = x2 > x1 ? `${middle} ${y1} ${middle} ${y2}`
      : sideways ? `${x1 - 60} ${y1} ${x2 - 60} ${y2}`
      : `${x1 + 50} ${y1 - 60} ${x2 - 50} ${y2 - 60}`;
    const look = enabled
      ? { stroke: signed(weight), "stroke-width": isDense ? 0.3 + 2 * strength : 1 + 5 * strength }
      : { stroke: "#aab3c2", "stroke-dasharray": "4 4" };
    const opacity = isDense ? 0.06 + 0.9 * strength ** 1.5 : 0.8;
    const hint = shape("title", {}, `${source} → ${target}: ${formatted(weight)}`);
    return shape("path", { d: `M${x1} ${y1} C${bend} ${x2} ${y2}`, fill: "none", opacity, ...look }, hint);
  });
  const picture = section.appendChild(shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": summary }));
  for (const part of [...paths, ...nodes]) picture.append(part);
}
