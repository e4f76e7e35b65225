// What src/cli/report/data.rs wrote, and what the reader has chosen to see of it. A run is a position in `runs`.

const report = JSON.parse(byId("data").textContent);
const { runs, keys, metrics, seeds, cost } = report;

const NOT_FINITE = { nan: NaN, inf: Infinity, "-inf": -Infinity };
const readNumber = (value) => (typeof value === "string" ? NOT_FINITE[value] : value);
const isNumber = (value) => value !== null && !Number.isNaN(value);

for (const metric of metrics) {
  metric.values = metric.values.map(readNumber);
  metric.rank = new Uint32Array(runs.length);
  metric.ranking.forEach((run, place) => (metric.rank[run] = place));
  /** Times this, lower is better. */
  metric.sign = metric.goal === "min" ? 1 : -1;
  metric.isMeasured = metric.values.some((value, run) => value !== null || run in metric.curves);
  for (const one of metric.means ?? []) [one.mean, one.deviation] = [one.mean, one.deviation].map(readNumber);
}

for (const key of keys) {
  /** Values that someone has listed keep their digits if rounding would make two look alike. */
  key.isRounded = key.isDrawn || new Set(key.levels.map(roundedLevel)).size === key.levels.length;
}

const view = {
  /** Undefined if the sweep has none. */
  metric: metrics[0],
  /** Whether configs are ranked by their means over seeds. Otherwise single runs are. */
  isByMeans: false,
  /** The last filter that could be read, and its test for runs. */
  filter: "",
  passes: () => true,
  /** The runs that pass the filter, best first. */
  runs: [],
  /** The same, but only one run for each config if configs are ranked. */
  rows: [],
};

const levelOf = (key, run) => key.levels[key.of[run]];
const briefLevel = (key, run) => (key.isRounded ? roundedLevel(levelOf(key, run)) : levelOf(key, run).text);
const hasSucceeded = (run) => runs[run].state === "succeeded";
/** A pruned run has no value for any metric, only the step and the value at which it was stopped. */
const isPruned = (run) => runs[run].state === "pruned";
const isSettled = (run) => hasSucceeded(run) && !runs[run].stale;
const marksOf = ({ stale, formerParent }) => (stale ? ", stale" : "") + (formerParent ? ", former parent" : "");
const stateOf = (run) => runs[run].state + marksOf(runs[run]);
const prunedAt = ({ prunedStep, prunedValue }) =>
  (prunedStep === undefined ? "" : ` at step ${numeral(prunedStep)}`) +
  (prunedValue === undefined ? "" : ` with ${brief(readNumber(prunedValue))}`);
const fullStateOf = (run) => runs[run].state + prunedAt(runs[run]) + marksOf(runs[run]);
const measuredRuns = () => view.runs.filter((run) => view.metric.values[run] !== null);

/** Keys in the order in which a plot should pick them. A seed says least, and in a search what matters says most. */
function tellingKeys() {
  const isSeed = (key) => Number(seeds ? seeds.averaged.includes(key.name) : /seed/i.test(key.name));
  const found = (cost && metrics[0]?.importance?.keys) ?? [];
  const share = (key) => found.find(({ name, isClear }) => isClear && name === key.name)?.share ?? 0;
  return [...keys].sort((one, other) => isSeed(one) - isSeed(other) || share(other) - share(one));
}
