"use strict";

/** A colour of page.css. Plots cannot follow a variable, so the page starts afresh when the theme changes. */
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
matchMedia("(prefers-color-scheme: dark)").onchange = () => location.reload();

const PALETTE = [themed("blue"), "#ea7317", "#0f9d76", "#c0398f", "#7c5cd6", "#0e9fc4", "#b08a00", "#d64545", "#64748b", "#65a30d"];
const BLUES = [0, 0.25, 0.6, 1].map((place, number) => [place, themed(`heat${number}`)]);

const colourOf = (number) => PALETTE[number % PALETTE.length];
const last = (items) => items[items.length - 1];

/** Strings among the children become text, never markup. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Plotly reads some markup in its labels. */
function literal(text) {
  return String(text).replace(/[&<>]/g, (sign) => ({ "&": "&amp;", "<": "&lt;", ">": "&gt;" })[sign]);
}

function formatted(value) {
  if (Array.isArray(value)) return value.map(formatted).join(", ");
  if (value && typeof value === "object") {
    return Object.entries(value).map(([name, part]) => `${name}: ${formatted(part)}`).join(", ");
  }
  if (typeof value !== "number" || !Number.isFinite(value)) return String(value);
  if (value !== 0 && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e15)) return value.toExponential(3);
  return value.toLocaleString("en", Number.isInteger(value) ? {} : { maximumSignificantDigits: 5 });
}

function card(id, title, explanation, wide = false) {
  const made = element("section", { id, className: wide ? "wide" : "" }, element("h2", {}, title));
  made.append(element("p", {}, explanation));
  document.querySelector("main").append(made);
  return made;
}

function showFacts(facts, notes) {
  const list = element("dl", { className: "facts" });
  for (const [name, value] of facts) {
    const text = formatted(value);
    const shown = text.length > 60 ? `${text.slice(0, 60)}…` : text;
    list.append(element("div", {}, element("dt", {}, name), element("dd", { title: text.slice(0, 2000) }, shown)));
  }
  document.querySelector("header").append(list, ...notes.map((note) => element("p", { className: "note" }, note)));
}

function showErrors(errors) {
  if (!errors.length) return;
  const section = card("errors", errors.length > 1 ? "Errors" : "Error", "", true);
  section.append(...errors.map((error) => element("pre", {}, error)));
}

function listing(heads, rows) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  return element("table", { className: "listing" }, row("th", heads), ...rows.map((cells) => row("td", cells)));
}

function swatch(colour) {
  const made = element("i");
  made.style.background = colour;
  return made;
}

function chooser(label, options, choose) {
  const made = element("select", { ariaLabel: label }, ...options.map((text) => element("option", {}, text)));
  made.onchange = () => choose(made.selectedIndex);
  return made;
}

function plotArea(parent, className = "") {
  const area = parent.appendChild(element("div", { className: `plot ${className}` }));
  // A card's width is settled only once its neighbours are there.
  new ResizeObserver(() => area.data && area.offsetParent && Plotly.Plots.resize(area)).observe(area);
  return area;
}

function changeMark({ generation }) {
  const line = { color: themed("soft"), width: 1, dash: "dash" };
  const label = { text: "changed", textposition: "end", yanchor: "bottom", font: { size: 11 } };
  return { type: "line", x0: generation, x1: generation, yref: "paper", y0: 0, y1: 1, line, label };
}

function plot(area, traces, xTitle, yTitle, { xaxis, yaxis, ...layout } = {}) {
  const axis = (title) => ({
    title: { text: literal(title), standoff: 8 }, gridcolor: themed("grid"), zeroline: false, automargin: true,
    exponentformat: "power", minexponent: 5,
  });
  const whole = {
    margin: { l: 56, r: 12, t: 28, b: 44 },
    font: { family: "system-ui, sans-serif", size: 12, color: themed("soft") },
    paper_bgcolor: themed("card"), plot_bgcolor: themed("card"),
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    xaxis: { ...axis(xTitle), ...xaxis },
    yaxis: { ...axis(yTitle), ...yaxis },
    shapes: xTitle === "generation" ? (report.changes ?? []).map(changeMark) : [],
    ...layout,
  };
  const modeBarButtons = [["toImage", "zoom2d", "pan2d", "resetScale2d"]];
  return Plotly.react(area, traces, whole, { displaylogo: false, modeBarButtons });
}

function line(name, x, y, color, more = {}) {
  return { name: literal(name), x, y, mode: x.length > 1 ? "lines" : "markers", line: { color, width: 2 }, ...more };
}

/** Two traces that shade what lies between `low` and `high`. */
function band(x, low, high, colour, legendgroup) {
  const edge = { x, mode: "lines", line: { width: 0 }, showlegend: false, hoverinfo: "skip", legendgroup };
  return [{ ...edge, y: low }, { ...edge, y: high, fill: "tonexty", fillcolor: `${colour}26` }];
}

/** The least and the greatest of those that are finite. */
function extentOf(values) {
  const finite = values.filter(Number.isFinite);
  return [Math.min, Math.max].map((pick) => finite.reduce((a, b) => pick(a, b), finite[0]));
}

/** Logarithmic if the values are all above 0, and span too much for a linear one. */
function fittingAxis(values) {
  const [least, most] = extentOf(values);
  const decades = Math.log10(most) - Math.log10(least);
  return least > 0 && decades > 3 ? { type: "log", dtick: Math.ceil(decades / 8) } : { type: "linear" };
}

/** A button that calls `tick(seconds since the last call)` on each frame, until that gives false. */
function playButton(tick, begin = () => {}) {
  const button = element("button", { className: "play" }, "Play");
  let request = null;
  button.pause = () => {
    cancelAnimationFrame(request);
    [request, button.textContent] = [null, "Play"];
  };
  button.onclick = () => {
    if (request !== null) return button.pause();
    let before = null;
    const frame = (now) => {
      request = requestAnimationFrame(frame);
      if (!tick(Math.min((now - (before ?? now)) / 1000, 0.25))) button.pause();
      before = now;
    };
    begin();
    [request, button.textContent] = [requestAnimationFrame(frame), "Pause"];
  };
  return button;
}
