function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const NETWORK_HEIGHT = 400;
const MOST_LABELLED = 24; // With more links, only the weights into the chosen node are written, below the picture.
const LETTER_WIDTH = 7.5;

const signColour = (weight) => PALETTE[weight < 0 ? 1 : 0];

/** The nodes by id, each with a short name and its place in a picture of this width. */
function layOut(columns, width) {
  const margin = 52;
  let hidden = 0;
  const nodes = columns.flatMap((column, depth) =>
    column.map((node, number) => {
      const side = depth === 0 ? -1 : depth === columns.length - 1 ? 1 : 0;
      // Lone hidden nodes are staggered, so that they do not sit on the links that pass them.
      const shift = !side && column.length === 1 ? (depth % 2 ? -0.17 : 0.17) : 0;
      const x = margin + ((width - 2 * margin) * depth) / (columns.length - 1);
      const y = NETWORK_HEIGHT * ((number + 0.5) / column.length + shift);
      return { ...node, side, x, y, name: side ? `${side < 0 ? "in" : "out"}${number}` : `h${hidden++}` };
    }),
  );
  return new Map(nodes.map((node) => [node.id, node]));
}

function linkPath({ x: x1, y: y1 }, { x: x2, y: y2 }) {
  const middle = (x1 + x2) / 2;
  const bend = x2 > x1 ? `${middle} ${y1} ${middle} ${y2}`
    : x1 === x2 && y1 !== y2 ? `${x1 - 60} ${y1} ${x2 - 60} ${y2}`
    : `${x1 + 50} ${y1 - 60} ${x2 - 50} ${y2 - 60}`;
  return `M${x1} ${y1} C${bend} ${x2} ${y2}`;
}

/** Fills the picture, and gives the nodes as they stand in it. */
function drawNetwork(picture, columns, links, chosen) {
  const width = picture.getBoundingClientRect().width;
  const [nodes, places] = [layOut(columns, width), new LabelPlaces(width, NETWORK_HEIGHT)];
  const radius = Math.max(Math.min(14, NETWORK_HEIGHT / Math.max(...columns.map((column) => column.length)) / 2.6), 2);
  const strongest = links.reduce((most, [, , weight]) => Math.max(most, Math.abs(weight)), 1e-30);
  const isDense = links.length > 80;
  const paths = links.map(([source, target, weight, enabled]) => {
    const strength = Math.abs(weight) / strongest;
    const look = enabled
      ? { stroke: signColour(weight), "stroke-width": isDense ? 0.3 + 2 * strength : 1 + 5 * strength }
      : { stroke: themed("soft"), "stroke-dasharray": "4 4" };
    const opacity = target === chosen ? 1 : isDense ? 0.06 + 0.6 * strength ** 1.5 : 0.55;
    return shape("path", { d: linkPath(nodes.get(source), nodes.get(target)), fill: "none", opacity, ...look });
  });
  picture.replaceChildren();
  for (const path of paths) picture.append(path);

  const write = (text, [x, y], kind) => picture.append(shape("text", { x, y, class: kind }, text));
  for (const { id, name, side, bias, x, y } of nodes.values()) {
    const look = { fill: themed(id === chosen ? "faint" : "card"), stroke: side < 0 ? themed("soft") : signColour(bias) };
    picture.append(shape("circle", { cx: x, cy: y, r: radius, "stroke-width": 2, ...look }));
    places.block([x, y], 2 * radius, 2 * radius);
    if (side ? radius > 4 : radius > 10) write(name, [x + side * (radius + 20), y], "name");
  }
  for (const [number, [, , weight, enabled]] of links.length <= MOST_LABELLED ? links.entries() : []) {
    const [path, text] = [paths[number], weight.toFixed(2)];
    const points = [5, 4, 6, 3, 7, 2, 8, 1, 9].map((tenths) => path.getPointAtLength((path.getTotalLength() * tenths) / 10));
    const centre = enabled && places.take(points.map(({ x, y }) => [x, y]), LETTER_WIDTH * text.length + 4, 18);
    if (centre) write(text, centre, "weight");
  }
  return nodes;
}

function showNetwork({ columns, links, summary, activation }) {
  const key = `Blue is positive, orange negative and dashed disabled. The activation is ${activation}.`;
  const section = card("network", "Best network", `${summary} ${key} Choose a node to read its weights.`);
  const picture = shape("svg", { height: NETWORK_HEIGHT, role: "img", "aria-label": summary });
  const weights = element("dl", { className: "weights" });
  let nodes = layOut(columns, 0);
  const targets = [...nodes.values()].filter((node) => node.side >= 0);
  const choice = chooser("node", targets.map((node) => `into ${node.name}`), choose);

  function choose(number) {
    const { id, bias } = targets[(choice.selectedIndex = number)];
    nodes = drawNetwork(picture, columns, links, id);
    const entry = (name, text) => element("div", {}, element("dt", {}, name), element("dd", {}, text));
    const inputs = links
      .filter(([, target]) => target === id)
      .map(([source, , weight, enabled]) => entry(nodes.get(source).name, formatted(weight) + (enabled ? "" : " (off)")));
    weights.replaceChildren(entry("bias", formatted(bias)), ...inputs);
  }

  // The nearest node counts, since a finger is wider than a node of a large layer.
  picture.onclick = ({ clientX, clientY }) => {
    const { left, top } = picture.getBoundingClientRect();
    const distances = targets.map(({ id }) => Math.hypot(left + nodes.get(id).x - clientX, top + nodes.get(id).y - clientY));
    choose(distances.indexOf(Math.min(...distances)));
  };
  const frame = element("div", {}, picture);
  section.append(frame, element("div", { className: "controls" }, choice), weights);
  choose(targets.findIndex((node) => node.side > 0));
  new ResizeObserver(() => choose(choice.selectedIndex)).observe(frame);
}
