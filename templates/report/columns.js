// The table's columns. A column has a `text` for each run, and an `order`, in which null and NaN come last whichever
// way it is sorted. One that `isPinned` stays in view while the table scrolls sideways.

const ifAny = (has, column) => (runs.some(has) ? [column] : []);
const markedState = (run) => `${STATE_MARKS[runs[run].state]} ${fullStateOf(run)}`;
const stateStyle = (run) => (runs[run].stale && hasSucceeded(run) ? "stale" : runs[run].state);

const RANK_COLUMN = {
  name: "rank",
  isNumeric: true,
  text: (run) => (rankOf(run) === null ? "–" : grouped(rankOf(run))),
  order: placeOf,
};

function keyColumn(key) {
  return {
    name: key.name,
    isNumeric: key.levels.every((level) => level.number !== undefined || level.unset),
    text: (run) => briefLevel(key, run),
    exact: (run) => levelOf(key, run).text,
    order: (run) => (levelOf(key, run).unset ? null : key.of[run]),
  };
}

function metricColumn(metric) {
  return {
    name: metric.name,
    isNumeric: true,
    isPinned: metric === view.metric,
    firstDirection: metric.sign,
    text: (run) => (view.isByMeans ? briefMean(meanOf(metric, run)) : brief(metric.values[run])),
    exact: (run) => numeral(scoreOf(metric, run)),
    order: (run) => scoreOf(metric, run),
  };
}

/** The chosen metric and the keys come early, so that a narrow window has both. */
function metricsAndKeys(columnsOf) {
  return [
    ...(view.metric ? columnsOf(view.metric) : []),
    ...keys.filter((key) => !isAveraged(key)).map(keyColumn),
    ...metrics.filter((metric) => metric !== view.metric).flatMap(columnsOf),
  ];
}

function runColumns() {
  const fromText = (name) => ({ name, text: (run) => runs[run][name] ?? "", order: (run) => runs[run][name] ?? null });
  const name = {
    name: "run",
    isPinned: true,
    text: (run) => runs[run].name,
    style: (run) => (hasSucceeded(run) ? "name" : `name ${stateStyle(run)}`),
    order: (run) => run,
  };
  const time = {
    name: "time",
    isNumeric: true,
    text: (run) => (runs[run].seconds === undefined ? "–" : duration(runs[run].seconds)),
    order: (run) => runs[run].seconds ?? null,
  };
  return [
    ...(metrics.some((metric) => metric.isMeasured) ? [RANK_COLUMN] : []),
    name,
    ...metricsAndKeys((metric) => [metricColumn(metric)]),
    { name: "state", text: markedState, style: stateStyle, order: stateOf },
    ...ifAny((run) => run.seconds !== undefined, time),
    ...ifAny((run) => run.launch !== runs[0].launch, fromText("launch")),
    ...ifAny((run) => run.commit !== runs[0].commit, fromText("commit")),
    { ...fromText("id"), style: () => "absent" },
    ...ifAny((run) => run.reason, fromText("reason")),
  ];
}

function configColumns() {
  const counted = (metric) => ({
    name: metric === view.metric ? "n" : `n of ${metric.name}`,
    isNumeric: true,
    text: (run) => {
      const [{ n }, total] = [meanOf(metric, run), seedsOf(run).length];
      return n === total ? String(n) : `${n}/${total}`;
    },
    order: (run) => meanOf(metric, run).n,
  });
  const tally = (run) =>
    [...groupBy(seedsOf(run), stateOf)].map(([state, some]) => `${grouped(some.length)} ${state}`).join("; ");
  const distinct = (field) => (run) =>
    clip([...new Set(seedsOf(run).flatMap((seed) => runs[seed][field] ?? []))].join(", "), 200);
  return [
    RANK_COLUMN,
    ...metricsAndKeys((metric) => [metricColumn(metric), counted(metric)]),
    {
      name: "state",
      text: tally,
      style: (run) => stateStyle(seedsOf(run).find((seed) => !isSettled(seed)) ?? run),
      order: tally,
    },
    { name: "runs", text: distinct("name"), style: () => "absent", order: (run) => configOf[run] },
    ...ifAny((run) => run.reason, { name: "reason", text: distinct("reason"), order: distinct("reason") }),
  ];
}
