// How the plots show pruned runs: in grey, with a square where each was stopped.

const MOST_PRUNED_CURVES = 150;

const prunedOpacity = (number) => Math.min(0.55, Math.max(0.1, 2.5 / Math.sqrt(number)));
const prunedMarker = (number) => ({
  symbol: "square-open",
  size: number > 100 ? 4 : 6,
  color: colour("faint"),
  opacity: number > 100 ? 0.6 : 0.9,
});

/** Adds a band for pruned runs past the worse end of a metric's scale. `pruned` is its place. */
function withPrunedBand(scale) {
  const [worst, step] = view.metric.sign > 0 ? [ABOVE, 0.14] : [BELOW, -0.14];
  const pruned = scale.bands.some(({ at }) => at === worst) ? worst + step : worst;
  return { ...scale, pruned, bands: [...scale.bands, { at: pruned, text: "pruned" }] };
}

/** The pruned runs to draw, their curves, and a sentence on them. Of many, they are taken evenly down the ranking. */
function prunedCurves() {
  const all = view.runs.filter((run) => isPruned(run) && view.metric.curves[run]);
  const length = Math.min(all.length, MOST_PRUNED_CURVES);
  const shown = Array.from({ length }, (_, at) => all[Math.floor((at * all.length) / length)]);
  const part = length < all.length ? ` (${length} of ${grouped(all.length)} drawn)` : "";
  return { shown, series: shown.map(curveOf), note: length > 0 && `Grey runs were pruned at their square${part}.` };
}

/** Those that the axis should have room for. */
function prunedCurvesToFit(series) {
  const ends = metricScale(series.map(({ values }) => values.at(-1)));
  return series.filter(({ values }) => ends.has(values.at(-1)));
}

/** A square that would lie outside the axis, from `bottom` to `top`, is put on its edge. */
function prunedTraces({ shown, series }, scale, [bottom, top]) {
  if (shown.length === 0) return [];
  const shared = { type: "scatter", name: "pruned", legendgroup: "pruned", legendrank: 1000 };
  const worst = view.metric.sign > 0 ? top : bottom;
  const height = (value) => (Number.isNaN(value) ? worst : Math.min(Math.max(value, bottom), top));
  const lines = {
    ...shared,
    mode: "lines",
    x: series.flatMap(({ steps }) => [...steps, null]),
    y: series.flatMap(({ values }) => [...values.map((value) => drawable(value, scale)), null]),
    line: { color: colour("faint"), width: 1 },
    opacity: Math.max(0.3, prunedOpacity(shown.length)),
    hoverinfo: "skip",
    showlegend: false,
  };
  const squares = {
    ...shared,
    mode: "markers",
    x: series.map(({ steps }) => steps.at(-1)),
    y: series.map(({ values }) => height(values.at(-1))),
    text: shown.map(describeRun),
    hoverinfo: "text",
    cliponaxis: false,
    marker: prunedMarker(shown.length),
  };
  return [lines, squares];
}
