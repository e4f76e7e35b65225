// The filter: words that must all hold. Each is a comparison, as in `lr<0.1` or `state=failed,new`, or text to find.

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
const COMPARISON = new RegExp(String.raw`^(${QUOTED}|[^"<>=!]+)(<=|>=|!=|==|=|<|>)(.*)$`, "s");
const ORDERS = {
  "<": (sign) => sign < 0,
  "<=": (sign) => sign <= 0,
  ">": (sign) => sign > 0,
  ">=": (sign) => sign >= 0,
};

class FilterError extends Error {}

/** A name or a string, as it is written in the filter. */
const filterWord = (text) => (/^[^\s"<>=!,]+$/.test(text) ? text : JSON.stringify(text));

const filterName = (metric) => (keys.some((key) => key.name === metric.name) ? `metrics.${metric.name}` : metric.name);

function unquote(word) {
  try {
    return word.startsWith('"') ? JSON.parse(word) : word;
  } catch {
    throw new FilterError(`The quotes in ${word} do not match.`);
  }
}

function parseNumber(word) {
  if (Object.hasOwn(NOT_FINITE, word.toLowerCase())) return NOT_FINITE[word.toLowerCase()];
  return /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(word) ? Number(word) : undefined;
}

/** Negative, zero or positive; NaN if they have no order. Integers are compared by their digits, so exactly. */
function compare({ text, number }, word) {
  const isInteger = (digits) => /^-?\d+$/.test(digits);
  if (number === undefined) return NaN;
  if (isInteger(text) && isInteger(word)) return Number(BigInt(text) - BigInt(word));
  const wanted = parseNumber(word);
  return number === wanted || Object.is(number, wanted) ? 0 : number - wanted;
}

function isEqual(level, word) {
  if (!word.startsWith('"')) return level.text === word || compare(level, word) === 0;
  return level.text === word || (level.number === undefined && level.text === unquote(word));
}

/** What can be compared, by name. Each gives a run's text and number. A later one hides an earlier namesake. */
function filterFields() {
  const numeric = (value) => (value === null ? { text: "-" } : { text: numeral(value), number: value });
  return new Map([
    ["run", (run) => ({ text: runs[run].name })],
    ["id", (run) => ({ text: runs[run].id })],
    ["launch", (run) => ({ text: runs[run].launch ?? "-" })],
    ["seconds", (run) => numeric(runs[run].seconds ?? null)],
    ["state", (run) => ({ text: runs[run].state })],
    ["run.state", (run) => ({ text: runs[run].state })],
    ["run.stale", (run) => ({ text: String(Boolean(runs[run].stale)) })],
    ...keys.map((key) => [key.name, (run) => levelOf(key, run)]),
    ...metrics.map((metric) => [filterName(metric), (run) => numeric(metric.values[run])]),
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

const searchTexts = [];

function searchText(run) {
  const { name, id, launch, reason } = runs[run];
  const parts = () => [name, id, launch, stateOf(run), reason, ...keys.map((key) => levelOf(key, run).text)];
  return (searchTexts[run] ??= parts().join("\n").toLowerCase());
}

function parseTerm(term) {
  const [, name, operator, value] = term.match(COMPARISON) ?? [];
  if (!operator) {
    const wanted = unquote(term).toLowerCase();
    return (run) => searchText(run).includes(wanted);
  }
  const field = findField(unquote(name));
  if (value === "") throw new FilterError(`${term} needs a value.`);
  if (operator in ORDERS) {
    if (parseNumber(value) === undefined) throw new FilterError(`${operator} needs a number, not ${value}.`);
    return (run) => ORDERS[operator](compare(field(run), value));
  }
  // A list has commas of its own, so the whole value is tried too.
  const choices = value.match(new RegExp(`${QUOTED}|[^,]+`, "g")) ?? [];
  choices.forEach(unquote);
  const holds = (level) => level.text === value || choices.some((choice) => isEqual(level, choice));
  return (run) => holds(field(run)) !== (operator === "!=");
}

/** A test for runs. Throws a `FilterError`. */
function parseFilter(text) {
  const tight = text.replace(new RegExp(String.raw`(${QUOTED})|\s*([<>=!]=|[<>=,])\s*`, "g"), "$1$2");
  const tests = (tight.match(new RegExp(String.raw`(?:${QUOTED}|\S)+`, "g")) ?? []).map(parseTerm);
  return (run) => tests.every((test) => test(run));
}

function setFilter(text) {
  byId("filter").value = text.trim();
  byId("filter").dispatchEvent(new Event("change"));
}
