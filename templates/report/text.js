// Elements and words. Text reaches the page only as text nodes, and a plot only through `inert`.

const byId = (id) => document.getElementById(id);

function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** A labelled menu, whose value is a position in `names`. */
function menu(label, names, chosen, onChange) {
  const options = names.map((name, at) => element("option", { value: at }, clip(name, 60)));
  const select = element("select", { autocomplete: "off" }, ...options);
  select.value = chosen;
  select.addEventListener("change", () => onChange(Number(select.value)));
  return element("label", {}, `${label} `, select);
}

/** Cuts the middle, since keys and paths mostly differ at their ends. */
function clip(text, length) {
  if (text.length <= length) return text;
  const [letters, head] = [[...text], Math.floor(length / 3)];
  return letters.length <= length
    ? text
    : [...letters.slice(0, head), "…", ...letters.slice(head + 1 - length)].join("");
}

/** plotly.js reads tags and entities in every label. */
function inert(text, length = 48) {
  return clip(text, length).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

const grouped = (number) => number.toLocaleString("en-US");
const count = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;

/** With every digit, unless `digits` says how many. */
function numeral(value, digits) {
  if (value === null) return "–";
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "NaN" : value > 0 ? "inf" : "-inf";
  const rounded = digits ? Number(value.toPrecision(digits)) : value;
  const size = Math.abs(rounded);
  const isExtreme = size !== 0 && (size < 1e-4 || size >= (digits ? 1e6 : 1e16));
  return isExtreme ? rounded.toExponential().replace("+", "") : String(rounded);
}

const KEY_DIGITS = 4;
const METRIC_DIGITS = 6;

/** For reading at a glance: six digits, unless all of them are as short or it is a count. */
const brief = (value) =>
  (Number.isInteger(value) && Math.abs(value) < 1e16) || numeral(value).length <= 10
    ? numeral(value)
    : numeral(value, METRIC_DIGITS);

/** A mean's digits reach the two of its deviation, as in `sweep results`, so 99.997 ± 0.001 is not shown as 100. */
function briefMean({ mean, deviation }) {
  if (!Number.isFinite(deviation)) return numeral(mean, METRIC_DIGITS);
  const [size, spread] = [mean, deviation].map((value) => Math.floor(Math.log10(Math.abs(value))));
  const digits = deviation > 0 ? Math.min(Math.max(size - spread + 2, 4), 15) : METRIC_DIGITS;
  return `${numeral(mean, digits)} ± ${numeral(deviation, 2)}`;
}

/** Rounds a key's value if it is a long fraction. */
const roundedLevel = ({ number, text }) =>
  number !== undefined && !Number.isInteger(number) && text.length > 8 ? numeral(number, KEY_DIGITS) : text;

function duration(seconds) {
  const two = (number) => String(Math.floor(number)).padStart(2, "0");
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m${two(seconds % 60)}s`;
  return `${Math.floor(seconds / 3600)}h${two((seconds / 60) % 60)}m`;
}

/** Like `Map.groupBy`, which browsers from before 2024 lack. */
function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
