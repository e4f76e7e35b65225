// What src/cli/report/data.rs wrote, and what the reader has chosen to see of it. A run is a position in `runs`.

const report = JSON.parse(byId("data").textContent);
const { runs, keys, metrics } = report;

const NOT_FINITE = { nan: NaN, inf: Infinity, "-inf": -Infinity };
const readNumber = (value) => (typeof value === "string" ? NOT_FINITE[value] : value);
const isNumber = (value) => value !== null && !Number.isNaN(value);

for (const metric of metrics) {
  metric.values = metric.values.map(readNumber);
  metric.rank = new Uint32Array(runs.length);
  metric.ranking.forEach((run, place) => (metric.rank[run] = place));
  /** Times this, lower is better. */
  metric.sign = metric.goal === "min" ? 1 : -1;
  metric.isMeasured = metric.values.some((value) => value !== null);
}

const view = {
  /** Undefined if the sweep has none. */
  metric: metrics[0],
  /** The runs that pass the filter, best first. */
  runs: [],
};

const levelOf = (key, run) => key.levels[key.of[run]];
const hasSucceeded = (run) => runs[run].state === "succeeded";
const stateOf = (run) => runs[run].state + (runs[run].stale ? ", stale" : "");
const ranked = () => view.metric?.ranking ?? runs.map((_, run) => run);
const measuredRuns = () => view.runs.filter((run) => view.metric.values[run] !== null);

/** One value for those of `group` that succeeded with any, or null. NaN counts as the worst. */
function combine(group) {
  const { values, rank } = view.metric;
  const counted = group.filter((run) => hasSucceeded(run) && values[run] !== null);
  const sorted = counted.sort((one, other) => rank[one] - rank[other]).map((run) => values[run]);
  const mean = (some) => some.reduce((sum, value) => sum + value / some.length, 0);
  if (sorted.length === 0) return null;
  switch (byId("combine").value) {
    case "best":
      return sorted[0];
    case "median":
      return mean(sorted.slice((sorted.length - 1) >> 1, (sorted.length >> 1) + 1));
    default:
      return mean(sorted);
  }
}

/** Keys in the order in which a plot should pick them. A seed says least about a result. */
function tellingKeys() {
  const isSeed = (key) => Number(/seed/i.test(key.name));
  return [...keys].sort((one, other) => isSeed(one) - isSeed(other));
}
