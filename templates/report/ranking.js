// The two rankings of a metric: of single runs, and of configs by their means over seeds. Both are given run by run,
// so in the second a run has the score and the rank of its config.

const configOf = new Uint32Array(runs.length);
seeds?.configs.forEach((own, config) => own.forEach((run) => (configOf[run] = config)));

/** All runs of the same config, whatever the filter. */
const seedsOf = (run) => seeds.configs[configOf[run]];
const meanOf = (metric, run) => metric.means[configOf[run]];
const isAveraged = (key) => view.isByMeans && seeds.averaged.includes(key.name);
const scoreOf = (metric, run) => (view.isByMeans ? meanOf(metric, run).mean : metric.values[run]);
const placeOf = (run) => (view.isByMeans ? meanOf(view.metric, run).place : view.metric.rank[run]);
const rowNoun = () => (view.isByMeans ? "config" : "run");

/** Counted from 1. It is null for what cannot win. */
function rankOf(run) {
  if (!view.metric || !isNumber(scoreOf(view.metric, run))) return null;
  return view.isByMeans || hasSucceeded(run) ? placeOf(run) + 1 : null;
}

/** All runs, best first. The seeds of a config follow each other if configs are ranked. */
function rankedRuns() {
  if (!view.metric) return [...runs.keys()];
  return [...view.metric.ranking].sort((one, other) => placeOf(one) - placeOf(other));
}

/** One of `some` runs for each line of the ranking that they are in. */
function rowsOf(some) {
  return view.isByMeans ? [...groupBy(some, (run) => configOf[run]).values()].map(([first]) => first) : some;
}

const average = (values) => values.reduce((sum, value) => sum + value / values.length, 0);

/** Whether the run was pruned or, if configs are ranked, any run of its config. */
const isRowPruned = (run) => (view.isByMeans ? seedsOf(run) : [run]).some(isPruned);
const counts = (run) => hasSucceeded(run) && view.metric.values[run] !== null && !isRowPruned(run);

/** One value for those of `group` that succeeded with any, or null. Seeds are averaged first. NaN is the worst. */
function combine(group) {
  const { values, sign } = view.metric;
  const counted = group.filter(counts);
  const parts = groupBy(counted, (run) => (view.isByMeans ? configOf[run] : run));
  const sorted = [...parts.values()]
    .map((part) => average(part.map((run) => values[run])))
    .sort((one, other) => Number.isNaN(one) - Number.isNaN(other) || sign * (one - other) || 0);
  if (sorted.length === 0) return null;
  switch (byId("combine").value) {
    case "best":
      return sorted[0];
    case "median":
      return average(sorted.slice((sorted.length - 1) >> 1, (sorted.length >> 1) + 1));
    default:
      return average(sorted);
  }
}

/** What `combine` gives, in words. */
function combineWords() {
  const parts = view.isByMeans ? `means over ${seeds.over.join(" and ")}` : "runs that succeeded";
  return `the ${byId("combine").value} of the ${parts}`;
}
