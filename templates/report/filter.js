// The filter: terms that must all hold, or several such lists with `or` between them. A term is a comparison, as in
// `lr<0.1` or `state=failed,new`, or text to find. A term that names what no run has gets a notice.

/** An apostrophe inside a word starts no quotation. */
const QUOTED = String.raw`"(?:[^"\\]|\\.)*"|\B'[^']*'`;
const COMPARISON = new RegExp(String.raw`^(${QUOTED}|[^"<>=!]+)(<=|>=|!=|==|=|<|>)(.*)$`, "s");
const ORDERS = {
  "<": (sign) => sign < 0,
  "<=": (sign) => sign <= 0,
  ">": (sign) => sign > 0,
  ">=": (sign) => sign >= 0,
};

/** A name or a string, as it is written in the filter. */
const filterWord = (text) => (/^[^\s"'<>=!,;&|]+$/.test(text) ? text : JSON.stringify(text));
const isQuoted = (word) => /^["']/.test(word);

function unquote(word) {
  if (/^'[^']*'$/.test(word)) return word.slice(1, -1);
  try {
    return isQuoted(word) ? JSON.parse(word) : word;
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

/** Those of `levels` that `word` names. If none fits exactly, it may have another case, or be rounded as shown. */
function levelsNamed(levels, word) {
  const [text, number] = [unquote(word), parseNumber(word)];
  const exact = levels.filter((level) => {
    if (!isQuoted(word)) return level.text === word || compare(level, word) === 0;
    return level.text === JSON.stringify(text) || (level.number === undefined && level.text === text);
  });
  if (exact.length > 0) return exact;
  return levels.filter((level) => {
    if (level.number === undefined || Number.isInteger(level.number))
      return level.text.toLowerCase() === text.toLowerCase();
    return [KEY_DIGITS, METRIC_DIGITS].some((digits) => Number(level.number.toPrecision(digits)) === number);
  });
}

function parseText(term, notices) {
  if (/^(not|in|is)$|^[<>=!]/i.test(term))
    throw new FilterError(`The filter cannot read ${term}. Write key=a,b or key!=a, or put text to find in quotes.`);
  const wanted = unquote(term).toLowerCase();
  const holds = (run) => searchText(run).includes(wanted);
  if (!runs.some((_, run) => holds(run))) notices.push(`No run has the text ${term}.`);
  return holds;
}

function parseTerm(term, notices) {
  const [, name, operator, value] = term.match(COMPARISON) ?? [];
  if (!operator) return parseText(term, notices);
  const field = findField(unquote(name));
  const levels = valuesOf(field);
  if (value === "") throw new FilterError(`${term} needs a value.`);
  if (operator in ORDERS) {
    if (parseNumber(value) === undefined) throw new FilterError(`${operator} needs a number, not ${value}.`);
    if (!levels.some((level) => ORDERS[operator](compare(level, value)))) notices.push(`No run has ${term}.`);
    return (run) => ORDERS[operator](compare(field(run), value));
  }
  // A list has commas of its own, so the whole value is tried first.
  const isWhole = levels.some(({ text }) => text === value);
  const wanted = new Set();
  for (const choice of isWhole ? [value] : (value.match(new RegExp(`${QUOTED}|[^,]+`, "g")) ?? [value])) {
    const named = levelsNamed(levels, choice);
    for (const { text } of named) wanted.add(text);
    if (named.length > 0) continue;
    const known = levels.slice(0, 8).map(({ text }) => clip(text, 24));
    notices.push(`No run has ${name}=${choice}. They have ${known.join(", ")}${levels.length > 8 ? " and more" : ""}.`);
  }
  return (run) => wanted.has(field(run).text) !== (operator === "!=");
}

/** Splits the filter into terms and the word `or`. A comma joins terms, as `and` does, if a comparison follows it. */
function filterTerms(text) {
  const outsideQuotes = (whole, pattern, replace) =>
    whole.replace(new RegExp(`(${QUOTED})|${pattern}`, "g"), (found, quoted) => quoted ?? replace(found));
  const tight = outsideQuotes(text, String.raw`\s*(?:[<>=!]=|[<>=,])\s*`, (found) => found.trim());
  const joint = String.raw`\|\||&&|;|,$|,(?=(?:${QUOTED}|[^\s"<>=!,]+)(?:[<>=]|!=))`;
  const spaced = outsideQuotes(tight, joint, (found) => (found === "||" ? " or " : " "));
  const words = spaced.match(new RegExp(String.raw`(?:${QUOTED}|\S)+`, "g")) ?? [];
  return words.filter((word) => !/^(and|&)$/i.test(word)).map((word) => (/^(or|\|)$/i.test(word) ? "or" : word));
}

/** Gives a test for runs, and notices. Throws a `FilterError`. */
function parseFilter(text) {
  const [alternatives, notices] = [[[]], []];
  for (const term of filterTerms(text)) {
    if (term === "or") alternatives.push([]);
    else alternatives.at(-1).push(parseTerm(term, notices));
  }
  if (alternatives.length > 1 && alternatives.some((tests) => tests.length === 0))
    throw new FilterError("There must be a condition on each side of or.");
  return { passes: (run) => alternatives.some((tests) => tests.every((test) => test(run))), notices };
}

function setFilter(text) {
  byId("filter").value = text.trim();
  byId("filter").dispatchEvent(new Event("change"));
}

/** Adds terms to each alternative of the filter in force. */
function narrowFilter(terms) {
  const words = filterTerms(view.filter).map((word) => (word === "or" ? `${terms} or` : word));
  setFilter([...words, terms].join(" "));
}
