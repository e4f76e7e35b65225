// Axes. A scale puts values between 0 and 1 and names its own ticks, so that one axis can hold numbers
// beside what is no number, and no value can stretch it out of use.

/** Where a metric's values go that its scale leaves out. */
const ABOVE = 1.13;
const BELOW = -0.13;
/** plotly.js takes differences of values, which overflow past this. */
const LARGEST = 1e300;

function extent(numbers) {
  return numbers.reduce(
    ([low, high], number) => [Math.min(low, number), Math.max(high, number)],
    [Infinity, -Infinity],
  );
}

function roundTicks(low, high) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = unit * ([1, 2, 5].find((factor) => (high - low) / (unit * factor) <= 6) ?? 10);
  const first = Math.ceil(low / step - 1e-9);
  const length = Math.min(12, Math.floor(high / step + 1e-9) - first + 1);
  return Array.from({ length }, (_, at) => (first + at) * step);
}

function logTicks(low, high) {
  const [first, last] = [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
  const decades = Math.log10(high) - Math.log10(low);
  if (decades < 0.7) return roundTicks(low, high).filter((value) => value > 0);
  const factors = decades < 1.7 ? [1, 2, 5] : decades < 3 ? [1, 3] : [1];
  const powers = Array.from({ length: last - first + 1 }, (_, at) => first + at).filter(
    (power) => power % Math.ceil(decades / 6) === 0,
  );
  const values = powers.flatMap((power) => factors.map((factor) => Number(`${factor}e${power}`)));
  return values.filter((value) => value >= low * 0.999 && value <= high * 1.001);
}

function numberScale(low, high, isLog) {
  const stretch = isLog ? Math.log10 : (value) => value;
  const [from, span] = [stretch(low), stretch(high) - stretch(low)];
  if (!(span > 0)) return { at: () => 0.5, ticks: low <= high ? [{ at: 0.5, text: numeral(low, 6) }] : [] };
  const at = (value) => (stretch(value) - from) / span;
  const values = isLog ? logTicks(low, high) : roundTicks(low, high);
  return { at, ticks: values.map((value) => ({ at: at(value), text: numeral(value, 15) })) };
}

/** Whether sorted positive numbers are spread more evenly by their logarithms. */
function suitsLog(numbers) {
  if (numbers.length < 3 || numbers.at(-1) / numbers[0] < 4) return false;
  const unevenness = (isLog) => {
    const { at } = numberScale(numbers[0], numbers.at(-1), isLog);
    return numbers.reduce((sum, number, place) => sum + Math.abs(at(number) - place / (numbers.length - 1)), 0);
  };
  return unevenness(true) < 0.7 * unevenness(false);
}

const levelLabel = (level) =>
  level.unset ? "unset" : level.number !== undefined && level.text.length > 8 ? numeral(level.number, 4) : level.text;

/** Short labels for levels, unless those would make two of them look alike. */
function levelLabels(levels) {
  const short = levels.map(levelLabel);
  return new Set(short).size === short.length ? short : levels.map((level) => level.text);
}

/** Up to this many numbers can each have a label of their own. */
const MOST_NAMED = 8;

/** Whether two of these levels, at their `places`, are closer than even steps and too close for their labels. */
function labelsCollide(levels, places) {
  const letters = levelLabels(levels).map((label) => label.length);
  const needed = (at) => Math.min(0.04 + 0.014 * (letters[at] + letters[at + 1]), 0.8 / (levels.length - 1));
  return places.slice(1).some((place, at) => place - places[at] < needed(at));
}

/**
 * A key's axis for `shown` runs. `at` takes a position in the key's levels. Numbers are to scale, unless they are a
 * short list whose labels would collide. The rest get a slot each: zero before a logarithmic stretch, and text,
 * booleans and unset after it.
 */
function keyScale(key, shown) {
  const used = [...new Set(shown.map((run) => key.of[run]))].sort((one, other) => one - other);
  const numberAt = (level) => key.levels[level].number;
  // All of the key's values decide what kind of axis it has, so that a filter does not change that.
  const all = key.levels.map(({ number }) => number).filter((number) => Math.abs(number) < LARGEST);
  const isLog = all[0] >= 0 && suitsLog(all.filter((number) => number > 0));
  const isShortList = !key.isDrawn && all.length <= MOST_NAMED;
  let numeric = used.filter((level) => Math.abs(numberAt(level)) < LARGEST && (numberAt(level) > 0 || !isLog));
  const scale = numberScale(numberAt(numeric[0] ?? 0), numberAt(numeric.at(-1) ?? 0), isLog);
  const areNamed =
    numeric.length <= MOST_NAMED &&
    !labelsCollide(
      numeric.map((level) => key.levels[level]),
      numeric.map(numberAt).map(scale.at),
    );
  if (numeric.length < 3 || (isShortList && !areNamed)) numeric = [];

  const onScale = new Set(numeric);
  const slots = used.filter((level) => !onScale.has(level));
  const before = slots.filter((level) => level < numeric[0]).length;
  const stretch = numeric.length ? Math.max(Math.min(numeric.length - 1, 6), slots.length / 2) : -1;
  const length = slots.length + stretch;
  const share = (units) => (length > 0 ? units / length : 0.5);
  const places = new Map([
    ...slots.map((level, place) => [level, share(place < before ? place : place + stretch + 1)]),
    ...numeric.map((level) => [level, share(before + stretch * scale.at(numberAt(level)))]),
  ]);
  const namedSlots = slots.filter((_, place) => place % Math.ceil(slots.length / 20) === 0);
  const named = [...namedSlots, ...(areNamed ? numeric : [])];
  const round = areNamed || numeric.length === 0 ? [] : scale.ticks;
  const labels = levelLabels(named.map((level) => key.levels[level]));
  const ticks = [
    ...named.map((level, place) => ({ at: places.get(level), text: labels[place] })),
    ...round.map(({ at, text }) => ({ at: share(before + stretch * at), text })),
  ];
  return { at: (level) => places.get(level), ticks, used, numeric, isLog: isLog && numeric.length > 0 };
}

/** `sorted`, which is best first, without the values that are so much worse as to flatten the rest. */
function withoutOutliers(sorted, stretch) {
  const [best, typical] = [sorted[0], sorted[Math.ceil(0.7 * (sorted.length - 1))]].map(stretch);
  return best === typical ? sorted : sorted.filter((value) => (stretch(value) - typical) / (typical - best) <= 5);
}

/** The chosen metric's axis for these values. `has` says which are to scale. With `keepsTail`, all that have not diverged are. */
function metricScale(values, keepsTail = false) {
  const { sign } = view.metric;
  const setsAside = byId("outliers").value === "aside";
  let kept = values
    .filter((value) => value !== null && Math.abs(value) < LARGEST)
    .sort((one, other) => sign * (one - other));
  // However many runs have diverged, they are not typical.
  if (setsAside) kept = kept.filter((value) => sign * value <= 1e6 * Math.max(1, Math.abs(kept[0])));
  const wanted = byId("scale").value;
  const [least, most] = extent(kept);
  const isLog = wanted === "auto" ? least > 0 && most / least >= 30 && sign > 0 : wanted === "log" && most > 0;
  if (isLog) kept = kept.filter((value) => value > 0);
  if (setsAside && !keepsTail && kept.length > 0) kept = withoutOutliers(kept, isLog ? Math.log10 : (value) => value);

  const [low, high] = extent(kept);
  const { at, ticks } = numberScale(low, high, isLog);
  const has = (value) => value >= low && value <= high;
  const worst = sign > 0 ? ABOVE : BELOW;
  const aside = (value) => (Number.isNaN(value) || low > high ? worst : value > high ? ABOVE : BELOW);
  const strays = groupBy(
    values.filter((value) => value !== null && !has(value)),
    aside,
  );
  const bands = [...strays].map(([place, some]) => {
    const kinds = new Set(some.map((value) => (Number.isFinite(value) ? "off scale" : numeral(value))));
    return { at: place, text: kinds.size === 1 ? [...kinds][0] : "off scale" };
  });
  return { at: (value) => (has(value) ? at(value) : aside(value)), has, ticks, bands, isLog, low, high };
}

/** A sentence on those of `values` that `scale` leaves out, if any. */
function straysNote(scale, values, noun, where) {
  const strays = values.filter((value) => value !== null && !scale.has(value));
  const kinds = groupBy(strays, (value) => (Number.isFinite(value) ? "off scale" : numeral(value)));
  const parts = [...kinds].map(
    ([kind, some]) => `${count(some.length, noun)} ${kind === "off scale" ? kind : `at ${kind}`}`,
  );
  return parts.length ? `${where}: ${parts.join(", ")}.` : "";
}
