// What the filter can compare. A field gives each run a `text`, and a `number` if its value is one.

class FilterError extends Error {}

const filterName = (metric) => (keys.some((key) => key.name === metric.name) ? `metrics.${metric.name}` : metric.name);

/** The fields by name. A later one hides an earlier namesake. Ranks and metrics are those that the table shows. */
function filterFields() {
  const numeric = (value) => (value === null ? { text: "-" } : { text: numeral(value), number: value });
  return new Map([
    ["run", (run) => ({ text: runs[run].name })],
    ["id", (run) => ({ text: runs[run].id })],
    ["launch", (run) => ({ text: runs[run].launch ?? "-" })],
    ["seconds", (run) => numeric(runs[run].seconds ?? null)],
    ["rank", (run) => numeric(rankOf(run))],
    ["state", (run) => ({ text: runs[run].state })],
    ["run.rank", (run) => numeric(rankOf(run))],
    ["run.state", (run) => ({ text: runs[run].state })],
    ["run.stale", (run) => ({ text: String(Boolean(runs[run].stale)) })],
    ...(view.isByMeans ? [["n", (run) => numeric(meanOf(view.metric, run).n)]] : []),
    ...keys.map((key) => [key.name, (run) => levelOf(key, run)]),
    ...metrics.map((metric) => [filterName(metric), (run) => numeric(scoreOf(metric, run))]),
  ]);
}

function findField(name) {
  const fields = filterFields();
  const endings = [...fields.keys()].filter((known) => known.endsWith(`.${name}`));
  const field = fields.get(name) ?? (endings.length === 1 ? fields.get(endings[0]) : undefined);
  if (field) return field;
  throw new FilterError(
    `${name} is not one of ${clip((endings.length ? endings : [...fields.keys()]).join(", "), 300)}.`,
  );
}

/** Each value that a field has, once. */
function valuesOf(field) {
  return [...new Map(runs.map((_, run) => field(run)).map((level) => [level.text, level])).values()];
}

const searchTexts = [];

function searchText(run) {
  const { name, id, launch, reason } = runs[run];
  const parts = () => [name, id, launch, stateOf(run), reason, ...keys.map((key) => levelOf(key, run).text)];
  return (searchTexts[run] ??= parts().join("\n").toLowerCase());
}
