// The metric over two keys.

const MOST_CELLS = 16;
const RANGES = 10;

function addHeatMap() {
  const chosen = tellingKeys().slice(0, 2);
  const figure = addFigure("heat", false, ({ title }) => (title.textContent = "Heat map"));
  const plot = addPlot(figure, (width) => heatMap(figure, chosen, width));
  const choice = (label, side) =>
    menu(
      label,
      keys.map((key) => key.name),
      keys.indexOf(chosen[side]),
      (at) => {
        chosen[side] = keys[at];
        redraw(plot);
      },
    );
  figure.tools.append(choice("Across", 0), choice("Up", 1));
}

/** A key's rows or columns: one for each value, or for each range of values if there are many. */
function heatBins(key) {
  const scale = keyScale(key, view.runs);
  const [onScale, [from, to]] = [new Set(scale.numeric), extent(scale.numeric.map(scale.at))];
  const others = scale.used.filter((level) => !onScale.has(level));
  const placeAmongOthers = new Map(others.map((level, place) => [level, place]));
  const binOf = (level) => {
    if (!onScale.has(level))
      return `other ${Math.floor(placeAmongOthers.get(level) / Math.ceil(others.length / (2 * MOST_CELLS)))}`;
    return onScale.size <= MOST_CELLS
      ? level
      : `range ${Math.min(RANGES - 1, Math.floor((RANGES * (scale.at(level) - from)) / (to - from)))}`;
  };
  const bins = [...groupBy(scale.used, binOf).values()];
  const single = levelLabels(bins.map(([first]) => key.levels[first]));
  const end = ({ number, text }) => (number === undefined ? clip(text, 9) : numeral(number, 3));
  const labels = bins.map((bin, at) =>
    bin.length === 1 ? single[at] : `${end(key.levels[bin[0]])} – ${end(key.levels[bin.at(-1)])}`,
  );
  const places = new Map(bins.flatMap((bin, at) => bin.map((level) => [level, at])));
  // Ranges are named at their edges, which takes less room.
  const isRanged = onScale.size > MOST_CELLS;
  const ticks = bins.flatMap((bin, at) => {
    if (!isRanged || !onScale.has(bin[0])) return [{ at, text: labels[at] }];
    const isLast = bin.at(-1) === scale.numeric.at(-1) && at === bins.length - 1;
    return [
      { at: at - 0.5, text: end(key.levels[bin[0]]) },
      ...(isLast ? [{ at: at + 0.5, text: end(key.levels[bin.at(-1)]) }] : []),
    ];
  });
  return { labels, ticks, of: (run) => places.get(key.of[run]) };
}

/** Black or white, whichever reads better on `rgb(…)`. */
function inkOn(fill) {
  const [red, green, blue] = fill.match(/\d+/g).map(Number);
  return 0.299 * red + 0.587 * green + 0.114 * blue > 135 ? "#000" : "#fff";
}

function heatMap(figure, [across, up], width) {
  const { name } = view.metric;
  const [columns, rows] = [heatBins(across), heatBins(up)];
  const cells = [...groupBy(view.runs, (run) => `${columns.of(run)} ${rows.of(run)}`).values()].map((group) => ({
    x: columns.of(group[0]),
    y: rows.of(group[0]),
    value: combine(group),
    counted: group.filter(counts).length,
    hasPruned: group.some(isPruned),
    size: group.length,
  }));
  const values = cells.map(({ value }) => value);
  const scale = metricScale(values);
  const isColoured = ({ value }) => value !== null && scale.has(value);
  const grid = (valueOf) => {
    const made = rows.labels.map(() => columns.labels.map(() => null));
    for (const cell of cells) made[cell.y][cell.x] = valueOf(cell);
    return made;
  };
  const describe = ({ x, y, value, counted, size }) =>
    `${inert(across.name)} = ${inert(columns.labels[x])}<br>${inert(up.name)} = ${inert(rows.labels[y])}<br>` +
    `<b>${numeral(value, 6)}</b>, from ${grouped(counted)} of ${count(size, "run")}`;
  const layer = { type: "heatmap", zmin: 0, zmax: 1, xgap: 2, ygap: 2, hoverongaps: false };
  const greys = {
    ...layer,
    z: grid(() => 0),
    colorscale: [0, 1].map((at) => [at, colour("band")]),
    showscale: false,
    text: grid(describe),
    hoverinfo: "text",
  };
  const colours = {
    ...layer,
    z: grid((cell) => (isColoured(cell) ? scale.at(cell.value) : null)),
    colorscale: VIRIDIS.map((_, at) => at / (VIRIDIS.length - 1)).map((at) => [at, shadeOfMetric(at)]),
    colorbar: {
      thickness: 10,
      outlinewidth: 0,
      xpad: 4,
      ypad: 0,
      title: { text: axisTitle(name, scale), side: "right" },
      ...tickSettings(scale.ticks),
    },
    hoverinfo: "skip",
  };
  const hasRoom = (width - 170) / columns.labels.length >= 44 && rows.labels.length <= 14;
  const written = cells.filter((cell) => hasRoom || !isColoured(cell));
  const isAllPruned = ({ value, hasPruned }) => value === null && hasPruned;
  const textOf = (cell) => {
    if (isAllPruned(cell)) return "■";
    return hasRoom || cell.value === null ? numeral(cell.value, 3) : "×";
  };
  const inkOf = (cell) =>
    isColoured(cell) ? inkOn(shadeOfMetric(scale.at(cell.value))) : colour(isAllPruned(cell) ? "faint" : "bad");
  const numbers = {
    type: "scatter",
    mode: "text",
    x: written.map(({ x }) => x),
    y: written.map(({ y }) => y),
    text: written.map(textOf),
    textfont: {
      size: 11,
      color: written.map(inkOf),
    },
    hoverinfo: "skip",
  };
  const side = (key, { labels, ticks }) =>
    axis(inert(key.name, 36), {
      range: [-0.5, Math.max(labels.length, 1) - 0.5],
      showgrid: false,
      showline: false,
      ...tickSettings(ticks, 22),
    });
  figure.say(
    `Each cell is ${combineWords()}.`,
    straysNote(scale, values, "cell", "In grey"),
    cells.some(isAllPruned) && "A square is a cell with pruned runs and no result.",
    cells.some((cell) => cell.value === null && !cell.hasPruned) && "A dash is a cell in which none has a value.",
  );
  return {
    name: `${name}-over-${across.name}-and-${up.name}`,
    label: `${name} over ${across.name} and ${up.name}`,
    traces: cells.length ? [greys, ...(cells.some(isColoured) ? [colours] : []), numbers] : [],
    layout: { height: 320, xaxis: side(across, columns), yaxis: side(up, rows) },
  };
}
