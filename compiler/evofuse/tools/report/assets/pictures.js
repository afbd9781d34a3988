const MAX_LISTED = 32; // Longer vectors are plotted.

/** With the digits that someone who takes the value over needs. */
function precise(value) {
  if (Array.isArray(value)) return value.map(precise).join(", ");
  return typeof value === "number" && !Number.isInteger(value) ? String(Number(value.toPrecision(7))) : String(value);
}

function gathered(className, children) {
  const made = element("div", { className });
  for (const child of children) made.append(child);
  return made;
}

const chips = (values, className = "") => gathered(`chips ${className}`, values.map((value) => element("span", {}, precise(value))));
const numbered = (values) => gathered("chips", values.map((value, i) => element("span", {}, element("small", {}, `[${i}]`), precise(value))));
const grid = (heads, rows) => element("div", { className: "scrolled" }, listing(["", ...heads], rows.map((row, i) => [`[${i}]`, ...row.map(precise)])));

/** `fill(details)` is called when it is first opened. */
function folded(parent, title, fill) {
  const details = parent.appendChild(element("details", {}, element("summary", {}, title)));
  details.addEventListener("toggle", () => fill(details), { once: true });
}

const FORMS = {
  value: (parent, { value }) => parent.append(element("div", { className: value?.length > 40 ? "value long" : "value" }, precise(value))),
  text: (parent, { value }) => parent.append(element("div", { className: "value text" }, value)),
  items: (parent, { values, length }) => parent.append(element("p", {}, `${formatted(length)} ${length === 1 ? "item" : "items"}`), chips(values)),
  order: (parent, { values, length }) => parent.append(element("p", {}, `An order of ${formatted(length)} items, counted from 0`), chips(values, "order")),
  table: (parent, { heads, values }) => parent.append(grid(heads, values)),

  formula(parent, { value }) {
    const rounded = value.replace(/(?<![\w.])\d+\.\d{7,}(e[-+]\d+)?/g, (digits) => precise(Number(digits)));
    parent.append(element("div", { className: "value long" }, rounded));
    if (rounded !== value) folded(parent, "With every digit", (details) => details.append(element("div", { className: "value long" }, value)));
  },

  bits(parent, { values, length, count }) {
    const cells = values.map((bit, place) => element("span", { className: bit ? "on" : "" }, String(place)));
    parent.append(element("p", {}, `${formatted(count)} of ${formatted(length)} are chosen, and filled in here. They are counted from 0.`));
    parent.append(gathered("chips bits", cells));
  },

  vector(parent, { values }) {
    if (values.length <= MAX_LISTED) return parent.append(numbered(values));
    const trace = { y: values.map(Number), mode: "markers", marker: { size: values.length > 200 ? 3 : 6, color: PALETTE[0] } };
    plot(plotArea(parent, "short"), [trace], "index", "value");
    folded(parent, "The values", (details) => details.append(numbered(values)));
  },

  points(parent, { values }) {
    const [x, y] = [0, 1].map((axis) => values.map((point) => Number(point[axis])));
    const [wide, high] = [x, y].map((own) => extentOf(own)).map(([least, most]) => most - least);
    const joined = element("input", { type: "checkbox", checked: true, onchange: () => draw() });
    parent.append(element("label", {}, joined, " Join the points in order. The first is orange."));
    const area = plotArea(parent, "square");
    const text = values.map((point, i) => `[${i}] ${precise(point)}`);
    const draw = () => {
      const marker = { size: values.length > 500 ? 3 : 7, color: PALETTE[0] };
      const traces = [
        { x, y, text, hoverinfo: "text", mode: joined.checked ? "lines+markers" : "markers", marker, line: { width: 1.5 } },
        { x: [x[0]], y: [y[0]], hoverinfo: "skip", mode: "markers", marker: { size: 11, color: PALETTE[1] } },
      ];
      // Axes of very different extent are hardly in the same unit.
      plot(area, traces, "x", "y", { showlegend: false, yaxis: wide < 8 * high && high < 8 * wide ? { scaleanchor: "x" } : {} });
    };
    draw();
    folded(parent, "The values", (details) => details.append(grid(["x", "y"], values)));
  },

  matrix(parent, { values, width }) {
    const heads = values[0].map((_, column) => `[${column}]`);
    const whole = (count) => (count <= 12 ? { dtick: 1 } : {});
    const trace = { type: "heatmap", z: values.map((row) => row.map(Number)), colorscale: BLUES, colorbar: { thickness: 12 } };
    const layout = { xaxis: whole(heads.length), yaxis: { ...whole(values.length), autorange: "reversed" } };
    plot(plotArea(parent, values.length > 8 ? "" : "short"), [{ ...trace, hovertemplate: "[%{y}, %{x}] %{z}<extra></extra>" }], "column", "row", layout);
    if (heads.length < width) parent.append(element("p", {}, `These are the first ${formatted(heads.length)} of ${formatted(width)} columns.`));
    folded(parent, "The values", (details) => details.append(grid(heads, values)));
  },

  network(parent, { summary, weights }) {
    parent.append(element("div", {}, `A network. ${summary}`));
    folded(parent, "The weights and biases", (details) => showPicture(details, weights));
  },

  fields(parent, { values }) {
    const list = parent.appendChild(element("dl", { className: "fields" }));
    for (const [name, picture] of values) {
      const [term, place] = [element("dt", {}, name), element("dd")];
      list.append(element("div", { className: "value" in picture ? "" : "large" }, term, place));
      showPicture(place, picture);
    }
  },
};

/** `parent` must be on the page, since a plot takes its size from it. */
function showPicture(parent, picture) {
  FORMS[picture.form](parent, picture);
  if (picture.values?.length < picture.length) {
    const counts = `${formatted(picture.values.length)} of ${formatted(picture.length)}`;
    parent.append(element("p", {}, `These are the first ${counts}. result.json has them all.`));
  }
}
