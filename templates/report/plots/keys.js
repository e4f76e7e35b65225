// The metric against each swept key.

/** Past this many runs, a mark that would lie on another of its kind is not drawn. */
const CROWD = 1000;

function addKeyPlots() {
  let scale;
  const figure = addFigure("by-key", true, ({ title, say }) => {
    const values = view.runs.map((run) => view.metric.values[run]);
    const missing = values.filter((value) => value === null).length;
    scale = metricScale(values);
    title.textContent = `${view.metric.name} against each key`;
    say(
      "A dot is a run, and the star is the best of those shown.",
      keys.some((key) => key.levels.length < runs.length) &&
        `Lines and dashes give the ${byId("combine").value} of the runs that succeeded at each value.`,
      measuredRuns().some((run) => !isSettled(run)) && "Hollow marks are stale or have not succeeded.",
      straysNote(scale, values, "run", "In the shaded band"),
      missing > 0 && `Not drawn, for lack of a value: ${count(missing, "run")}.`,
    );
  });
  for (const key of keys) addPlot(figure, (width) => keyPlot(key, scale, width));
}

const isSettled = (run) => hasSucceeded(run) && !runs[run].stale;

function keyPlot(key, y, width) {
  const { values, name } = view.metric;
  const shown = measuredRuns();
  const x = keyScale(key, view.runs);
  const groups = groupBy(shown, (run) => key.of[run]);
  const isGrid = x.used.length <= 30 && groups.size < shown.length;
  // Runs that share a value are spread sideways, each always by the same amount.
  const spread = isGrid ? (shown.length > 10 * groups.size ? 0.4 : 0.15) / Math.max(x.used.length, 4) : 0;
  const placeOf = (run) => [x.at(key.of[run]) + spread * (((run * 0.618034) % 1) - 0.5), y.at(values[run])];

  const marks = (some, marker) => {
    const cell = (run) =>
      placeOf(run)
        .map((at, side) => Math.round(at * (side ? 40 : width / 7)))
        .join();
    const drawn = shown.length > CROWD ? [...groupBy(some, cell).values()].map(([first]) => first) : some;
    const [xs, ys] = [0, 1].map((side) => drawn.map((run) => placeOf(run)[side]));
    return { type: "scatter", mode: "markers", x: xs, y: ys, text: drawn.map(describeRun), hoverinfo: "text", marker };
  };
  const symbolOf = (run) => {
    const shape = y.has(values[run])
      ? "circle"
      : Number.isNaN(values[run])
        ? "x"
        : y.at(values[run]) > 1
          ? "triangle-up"
          : "triangle-down";
    return isSettled(run) ? shape : `${shape}-open`;
  };
  const size = shown.length > 100 ? 6 : 8;
  const dots = [...groupBy(shown, symbolOf)].map(([symbol, some]) =>
    marks(some, {
      symbol,
      size,
      color: colour(symbol === "circle" ? "accent" : "bad"),
      opacity: shown.length > 100 ? 0.55 : 0.85,
    }),
  );
  const winner = shown.slice(0, 1).filter((run) => hasSucceeded(run) && isNumber(values[run]));
  const star = marks(winner, {
    symbol: "star",
    size: 15,
    color: colour("star"),
    line: { color: colour("ink"), width: 1 },
  });

  const band = ({ at }) => ({
    type: "rect",
    layer: "below",
    xref: "paper",
    x0: 0,
    x1: 1,
    y0: at - 0.06,
    y1: at + 0.06,
    fillcolor: colour("band"),
    line: { width: 0 },
  });
  const pad = Math.max(0.08, x.numeric.length ? 0 : 0.5 / Math.max(1, x.used.length - 1));
  return {
    label: `${name} against ${key.name}`,
    traces: [...(isGrid ? trend(key, groups, x, y) : []), ...dots, star],
    layout: {
      height: 270,
      xaxis: axis(axisTitle(key.name, x), { range: [-pad, 1 + pad], showgrid: false, ...tickSettings(x.ticks) }),
      yaxis: axis(axisTitle(name, y), { range: metricRange(y), ...tickSettings([...y.ticks, ...y.bands]) }),
      shapes: y.bands.map(band),
    },
  };
}

/** The runs at each value, combined: a line along numbers, and a dash at each other value. */
function trend(key, groups, x, y) {
  const trace = (levels, settings) => {
    const values = levels.map((level) => combine(groups.get(level) ?? []));
    const text = (level, place) =>
      `${inert(key.name)} = ${inert(key.levels[level].text)}<br>${byId("combine").value} = ${numeral(values[place], 6)}`;
    const ys = values.map((value) => (value !== null && y.has(value) ? y.at(value) : null));
    return { type: "scatter", x: levels.map(x.at), y: ys, text: levels.map(text), hoverinfo: "text", ...settings };
  };
  const line = { color: colour("faint"), width: 1.5 };
  return [
    trace(x.numeric, { mode: "lines", line }),
    trace(
      x.used.filter((level) => !x.numeric.includes(level)),
      { mode: "markers", marker: { symbol: "line-ew", size: 22, line } },
    ),
  ];
}
