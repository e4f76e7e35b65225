// Parallel coordinates: a line for each row of the table, across the keys to the metric.

const MOST_LINES = 1500;
const SHADES = 16;

function addParallelCoordinates() {
  const figure = addFigure("parallel", true, ({ title }) => (title.textContent = "Parallel coordinates"));
  addPlot(figure, (width) => parallelCoordinates(figure, width));
}

/** An axis has a `name`, `ticks`, a place for each run, and the filter that keeps some runs. */
function keyAxis(key) {
  const scale = keyScale(key, view.runs);
  const filterFor = (some) => {
    const levels = [...new Set(some.map((run) => key.of[run]))]
      .sort((one, other) => one - other)
      .map((level) => key.levels[level]);
    const name = filterWord(key.name);
    if (levels.length > 3 && levels.every(({ number }) => number !== undefined))
      return `${name}>=${levels[0].text} ${name}<=${levels.at(-1).text}`;
    return `${name}=${levels.map(({ text }) => (text.startsWith('"') ? text : filterWord(text))).join()}`;
  };
  // Lines through one value fan out by rank, or the best would hide all the others.
  const fan =
    view.rows.length > 20 && scale.used.length <= 12 && view.metric?.isMeasured
      ? Math.min(0.08, 0.4 / scale.used.length)
      : 0;
  const places = view.isByMeans ? seeds.configs.length : runs.length;
  const offset = (run) => fan && fan * view.metric.sign * (placeOf(run) / places - 0.5);
  return { name: key.name, ticks: scale.ticks, at: (run) => scale.at(key.of[run]), offset, filterFor };
}

function metricAxis(scale, values) {
  const { name } = view.metric;
  const filterFor = (some) => {
    const [low, high] = extent(some.map((run) => values[run]).filter(isNumber));
    const word = filterWord(filterName(view.metric));
    if (low > high && some.some(isRowPruned)) return "run.state=pruned";
    return low <= high ? `${word}>=${numeral(low)} ${word}<=${numeral(high)}` : `${word}=nan`;
  };
  return {
    name: view.isByMeans ? `mean ${name}` : name,
    ticks: [...scale.ticks, ...scale.bands],
    at: (run) => (isRowPruned(run) ? scale.pruned : values[run] === null ? null : scale.at(values[run])),
    filterFor,
  };
}

/** The best tenth of the room goes to the best runs, and the rest to runs at even steps down the ranking. */
function sampleByRank(all) {
  if (all.length <= MOST_LINES) return all;
  const best = MOST_LINES / 10;
  const step = (all.length - 1 - best) / (MOST_LINES - 1 - best);
  return Array.from({ length: MOST_LINES }, (_, at) => all[at < best ? at : best + Math.round((at - best) * step)]);
}

function parallelCoordinates(figure, width) {
  const values = view.metric?.isMeasured ? runs.map((_, run) => scoreOf(view.metric, run)) : null;
  const unbanded = values && metricScale(view.rows.map((run) => values[run]));
  const scale = unbanded && view.rows.some(isRowPruned) ? withPrunedBand(unbanded) : unbanded;
  const axes = [...keys.filter((key) => !isAveraged(key)).map(keyAxis), ...(scale ? [metricAxis(scale, values)] : [])];
  const shown = sampleByRank(view.rows);
  const isDotted = (run) =>
    Boolean(scale) && !isRowPruned(run) && !(view.isByMeans ? seedsOf(run) : [run]).every(isSettled);
  const colourOf = (run) => {
    if (!scale) return colour("accent");
    if (values[run] === null) return colour("faint");
    return scale.has(values[run]) ? shadeOfMetric(Math.round(scale.at(values[run]) * SHADES) / SHADES) : colour("bad");
  };
  const finished = shown.filter((run) => !isRowPruned(run)).length;
  // One path holds all the lines of a colour and dash, and the best come last, over the others.
  const strokes = groupBy(shown, (run) => `${colourOf(run)} ${isDotted(run)} ${isRowPruned(run)}`);
  const lines = [...strokes.values()].reverse().map((some) => ({
    type: "scatter",
    mode: "lines",
    x: some.flatMap(() => [...axes.keys(), null]),
    y: some.flatMap((run) => [...axes.map(({ at, offset }) => (offset ? at(run) + offset(run) : at(run))), null]),
    line: {
      color: colourOf(some[0]),
      width: shown.length > 100 || isRowPruned(some[0]) ? 1 : 1.75,
      dash: isDotted(some[0]) ? "dot" : "solid",
      simplify: false,
    },
    opacity: isRowPruned(some[0]) ? prunedOpacity(some.length) : finished > 100 ? 0.5 : 0.85,
    hoverinfo: "skip",
  }));

  const fullWidth = Math.max(width, 108 * axes.length);
  const letters = Math.floor(fullWidth / axes.length / 8);
  const label = (x, y, text, settings) => ({ x, y, text, showarrow: false, ...settings });
  const tickLabel = (x) => (tick) =>
    label(x, tick.at, inert(tick.text, Math.min(letters, 22)), {
      xanchor: x === 0 ? "right" : "left",
      xshift: x === 0 ? -3 : 3,
      borderpad: 0,
      bgcolor: `${colour("card")}d9`,
      font: { size: 11, color: colour("ink") },
    });
  const range = scale ? metricRange(scale) : [-0.06, 1.06];
  const margin = (side) =>
    12 +
    6.5 * Math.min(letters, Math.max(side.name.length / 2, ...side.ticks.map(({ text }) => Math.min(text.length, 22))));
  const onSelect = (selection) => {
    if (!selection?.range) return;
    const [[left, right], [low, high]] = [extent(selection.range.x), extent(selection.range.y)];
    const brushed = axes[Math.min(Math.max(Math.round((left + right) / 2), 0), axes.length - 1)];
    const some = view.rows.filter(
      (run) => brushed.at(run) !== null && brushed.at(run) >= low && brushed.at(run) <= high,
    );
    if (some.length > 0) narrowFilter(brushed.filterFor(some));
    else redrawFigures();
  };
  figure.say(
    scale ? `A line is a ${rowNoun()}, coloured by ${axes.at(-1).name}.` : "A line is a run.",
    shown.length < view.rows.length &&
      `Drawn are ${grouped(shown.length)} of ${count(view.rows.length, rowNoun())}: the best ${MOST_LINES / 10}, and others evenly down the ranking.`,
    shown.some(isDotted) && "A dotted line has a run that is stale or has not succeeded.",
    scale && finished < shown.length && "Grey lines were pruned.",
    hasMouse() && "Drag a box over an axis to filter.",
  );
  return {
    name: scale ? `${view.metric.name}-parallel` : "parallel",
    label: `Parallel coordinates of ${axes.map(({ name }) => name).join(", ")}`,
    traces: lines,
    onSelect,
    layout: {
      width: fullWidth,
      height: 340,
      margin: { l: margin(axes[0]), r: margin(axes.at(-1)), t: 30, b: 8 },
      dragmode: hasMouse() && "select",
      selectdirection: "d",
      selections: [],
      xaxis: { visible: false, fixedrange: true, range: [-0.03, axes.length - 0.97] },
      yaxis: { visible: false, fixedrange: true, range },
      shapes: axes.map((_, x) => ({
        type: "line",
        x0: x,
        x1: x,
        y0: -0.04,
        y1: 1.04,
        line: { color: colour("faint"), width: 1 },
      })),
      annotations: axes.flatMap(({ name, ticks }, x) => [
        label(x, 1, inert(name, letters), { yref: "paper", yanchor: "bottom", font: { color: colour("ink") } }),
        ...ticks.map(tickLabel(x)),
      ]),
    },
  };
}
