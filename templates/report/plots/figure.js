// What the plots share: their cards, colours and layout, and when they are drawn.
// Every trace is SVG. WebGL may be missing, allows few contexts, and needs `eval`, which the page forbids.

const VIRIDIS = ["#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#fde725"];
const OKABE_ITO = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999"];

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const isDark = () => document.documentElement.classList.contains("dark");
const hasMouse = () => matchMedia("(pointer: fine)").matches;

/** From 0, which stands out most from the card, to 1. The end that would vanish into the card is left off. */
function shade(share) {
  const stops = isDark() ? VIRIDIS.slice(2).reverse() : VIRIDIS.slice(0, -1);
  const place = Math.min(Math.max(share, 0), 0.9999) * (stops.length - 1);
  const channel = (stop, at) => parseInt(stops[stop].slice(at, at + 2), 16);
  const mix = (at) =>
    Math.round(channel(Math.floor(place), at) * (1 - (place % 1)) + channel(Math.floor(place) + 1, at) * (place % 1));
  return `rgb(${[1, 3, 5].map(mix)})`;
}

/** The best is strongest. */
const shadeOfMetric = (at) => shade(view.metric.sign > 0 ? at : 1 - at);

function axis(title, settings) {
  const lines = { gridcolor: colour("rule"), linecolor: colour("faint"), tickcolor: colour("faint") };
  const text = { title: { text: title, standoff: 8, font: { color: colour("ink") } }, automargin: true };
  return {
    type: "linear",
    zeroline: false,
    showline: true,
    ticks: "outside",
    ticklen: 4,
    fixedrange: true,
    ...lines,
    ...text,
    ...settings,
  };
}

const tickSettings = (ticks, length = 18) => ({
  tickvals: ticks.map(({ at }) => at),
  ticktext: ticks.map(({ text }) => inert(text, length)),
});
const axisTitle = (name, scale) => inert(name, 28) + (scale.isLog ? " (log scale)" : "");
const legendOnTop = (settings) => ({ orientation: "h", x: 0, y: 1.04, yanchor: "bottom", ...settings });

/** The range of a metric's axis, with room for its bands. */
function metricRange(scale) {
  const [low, high] = extent([0, 1, ...scale.bands.map(({ at }) => at)]);
  return [low - 0.06, high + 0.06];
}

const starMarker = () => ({
  symbol: "star",
  size: 15,
  color: colour("star"),
  line: { color: colour("ink"), width: 1 },
});

const bandShape = ({ at }) => ({
  type: "rect",
  layer: "below",
  xref: "paper",
  x0: 0,
  x1: 1,
  y0: at - 0.06,
  y1: at + 0.06,
  fillcolor: colour("band"),
  line: { width: 0 },
});

function describeRun(run) {
  const settings = keys.slice(0, 10).map((key) => `${inert(key.name)} = ${inert(levelOf(key, run).text)}`);
  const value =
    view.metric && !isPruned(run) ? [`${inert(view.metric.name)} = ${numeral(view.metric.values[run])}`] : [];
  return [`<b>${inert(runs[run].name)}</b> (${fullStateOf(run)})`, ...value, ...settings].join("<br>");
}

const plots = [];
const figureUpdates = [];

/** A card for plots. `update` runs whenever the view has changed, and should be quick. */
function addFigure(id, isWide, update) {
  const [title, note] = [element("h2", { id: `${id}-title` }), element("p", { class: "note" })];
  const [tools, body] = [element("div", { class: "tools" }), element("div", { class: "plots" })];
  const head = element("div", { class: "head" }, title, tools);
  const card = element(
    "figure",
    { id, class: isWide ? "card wide" : "card", "aria-labelledby": title.id },
    head,
    body,
    note,
  );
  const figure = {
    card,
    title,
    tools,
    body,
    say: (...sentences) => (note.textContent = sentences.filter(Boolean).join(" ")),
  };
  byId("figures").append(card);
  figureUpdates.push(() => update(figure));
  return figure;
}

/** `make` takes the width, and gives a file's `name`, `label`, `traces`, `layout`, and perhaps `onSelect`, `onZoom`. */
function addPlot(figure, make) {
  const node = element("div", { class: "plot", role: "img", "aria-labelledby": figure.title.id, "aria-busy": true });
  const plot = { node, make, isNear: false, isCurrent: false, width: 0 };
  plot.frame = element("div", { class: "frame" }, element("div", { class: "scrolls" }, node), saveButtons(plot));
  figure.body.append(plot.frame);
  plots.push(plot);
  return plot;
}

/** What the plot's `make` gives, with the layout that all plots share. */
function compose(plot, width) {
  const made = plot.make(width);
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("faint") };
  const layout = {
    width,
    height: 300,
    font,
    paper_bgcolor: colour("card"),
    plot_bgcolor: colour("card"),
    margin: { l: 56, r: 12, t: 12, b: 44 },
    showlegend: false,
    dragmode: false,
    hovermode: "closest",
    hoverlabel: {
      align: "left",
      bgcolor: colour("card"),
      bordercolor: colour("faint"),
      font: { ...font, color: colour("ink") },
    },
    ...made.layout,
  };
  return { ...made, layout };
}

function draw(plot) {
  plot.isCurrent = true;
  plot.width = plot.frame.clientWidth;
  const { label, traces, layout, onSelect, onZoom } = compose(plot, plot.width);
  plot.node.style.width = `${layout.width}px`;
  Plotly.react(plot.node, traces, layout, { displayModeBar: false, showTips: false, doubleClick: false });
  const listeners = {
    plotly_selected: onSelect,
    plotly_relayout: onZoom && ((changes) => onZoom(plot.node, changes)),
    // plotly.js would zoom out to every value, also those that have diverged.
    plotly_doubleclick: () => redraw(plot),
  };
  for (const [event, listener] of Object.entries(listeners)) {
    plot.node.removeAllListeners(event);
    if (listener) plot.node.on(event, listener);
  }
  plot.node.removeAttribute("aria-labelledby");
  plot.node.setAttribute("aria-label", `${label}. The table has the values.`);
  plot.node.setAttribute("aria-busy", false);
}

let drawTimer;

/** One plot at a time, and only those in or near the window, so that typing and scrolling get their turn. */
function drawSoon() {
  clearTimeout(drawTimer);
  drawTimer = setTimeout(() => {
    const next = plots.find((plot) => plot.isNear && !plot.isCurrent);
    if (!next) return;
    drawSoon();
    draw(next);
  }, 10);
}

function redraw(plot) {
  plot.isCurrent = false;
  plot.node.setAttribute("aria-busy", true);
  drawSoon();
}

function redrawFigures() {
  figureUpdates.forEach((update) => update());
  plots.forEach(redraw);
}

function startDrawing() {
  for (const plot of plots) {
    const onMove = (entries) => {
      plot.isNear = entries.at(-1).isIntersecting;
      drawSoon();
    };
    new IntersectionObserver(onMove, { rootMargin: "200px" }).observe(plot.frame);
    new ResizeObserver(() => plot.frame.clientWidth !== plot.width && redraw(plot)).observe(plot.frame);
  }
}
