// The metric against each swept key.

/** Past this many runs, a mark that would lie on another of its kind is not drawn. */
const CROWD = 1000;

function addKeyPlots() {
  let scale;
  const figure = addFigure("by-key", true, ({ title, say }) => {
    const values = view.runs.map((run) => view.metric.values[run]);
    const pruned = view.runs.filter(isPruned).length;
    const missing = values.filter((value) => value === null).length - pruned;
    // The best mean may be of seeds that the filter hides.
    const best = view.isByMeans ? view.rows.slice(0, 1).map((run) => scoreOf(view.metric, run)) : [];
    scale = metricScale([...values, ...best]);
    if (pruned > 0) scale = withPrunedBand(scale);
    title.textContent = `${view.metric.name} against each key`;
    say(
      `A dot is a run, and the star is the best ${view.isByMeans ? "mean" : "run"} of those shown.`,
      keys.some((key) => key.levels.length < runs.length) && `Dashes give ${combineWords()} at each value.`,
      measuredRuns().some((run) => !isSettled(run)) && "Hollow marks are stale or have not succeeded.",
      straysNote(scale, values, "run", "In the shaded band"),
      pruned > 0 && `Squares have no final value: ${count(pruned, "pruned run")}.`,
      missing > 0 && `Not drawn, for lack of a value: ${count(missing, "run")}.`,
    );
  });
  for (const key of keys) addPlot(figure, (width) => keyPlot(key, scale, width));
}

function keyPlot(key, y, width) {
  const { values, name } = view.metric;
  const shown = measuredRuns();
  const x = keyScale(key, view.runs);
  const pruned = view.runs.filter(isPruned);
  const groups = groupBy([...shown, ...pruned], (run) => key.of[run]);
  const total = shown.length + pruned.length;
  const hasRepeats = x.used.length <= 30 && groups.size < total;
  // Runs that share a value are spread sideways, each always by the same amount.
  const spread = hasRepeats ? (total > 10 * groups.size ? 0.4 : 0.15) / Math.max(x.used.length, 4) : 0;
  const heightOf = (run) => (isPruned(run) ? y.pruned + 0.07 * (((run * 0.754878) % 1) - 0.5) : y.at(values[run]));
  const pointOf = (run) => [x.at(key.of[run]) + spread * (((run * 0.618034) % 1) - 0.5), heightOf(run)];

  const marks = (some, marker) => {
    const cell = (run) =>
      pointOf(run)
        .map((at, side) => Math.round(at * (side ? 40 : width / 7)))
        .join();
    const drawn = total > CROWD ? [...groupBy(some, cell).values()].map(([first]) => first) : some;
    const [xs, ys] = [0, 1].map((side) => drawn.map((run) => pointOf(run)[side]));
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
  const squares = pruned.length > 0 ? [marks(pruned, prunedMarker(pruned.length))] : [];

  const pad = Math.max(0.08, x.numeric.length ? 0 : 0.5 / Math.max(1, x.used.length - 1));
  return {
    name: `${name}-by-${key.name}`,
    label: `${name} against ${key.name}`,
    traces: [...(hasRepeats ? trend(key, groups, x, y) : []), ...dots, ...squares, star(key, x, y)],
    layout: {
      height: 270,
      xaxis: axis(axisTitle(key.name, x), { range: [-pad, 1 + pad], showgrid: false, ...tickSettings(x.ticks) }),
      yaxis: axis(axisTitle(name, y), { range: metricRange(y), ...tickSettings([...y.ticks, ...y.bands]) }),
      shapes: y.bands.map(bandShape),
    },
  };
}

/** A mean has no place along a key that it is taken over. */
function star(key, x, y) {
  const best = view.rows.slice(0, 1).filter((run) => rankOf(run) !== null && !isAveraged(key));
  return {
    type: "scatter",
    mode: "markers",
    x: best.map((run) => x.at(key.of[run])),
    y: best.map((run) => y.at(scoreOf(view.metric, run))),
    text: best.map((run) => (view.isByMeans ? `best mean = ${briefMean(meanOf(view.metric, run))}` : describeRun(run))),
    hoverinfo: "text",
    marker: starMarker(),
  };
}

/** The runs at each value, combined: a dash at each, also in a band, and a line through those to scale. */
function trend(key, groups, x, y) {
  const combined = new Map(x.used.map((level) => [level, combine(groups.get(level) ?? [])]));
  const isToScale = (level) => combined.get(level) !== null && y.has(combined.get(level));
  const valued = x.used.filter((level) => combined.get(level) !== null);
  const describe = (level) =>
    `${inert(key.name)} = ${inert(key.levels[level].text)}<br>` +
    `${byId("combine").value} = ${numeral(combined.get(level), METRIC_DIGITS)}`;
  const line = {
    type: "scatter",
    mode: "lines",
    x: x.numeric.map(x.at),
    y: x.numeric.map((level) => (isToScale(level) ? y.at(combined.get(level)) : null)),
    hoverinfo: "skip",
    line: { color: colour("faint"), width: 1.5 },
  };
  const dashes = {
    type: "scatter",
    mode: "markers",
    x: valued.map(x.at),
    y: valued.map((level) => y.at(combined.get(level))),
    text: valued.map(describe),
    hoverinfo: "text",
    marker: {
      symbol: "line-ew",
      size: Math.min(16, 120 / x.used.length),
      line: { color: valued.map((level) => colour(isToScale(level) ? "faint" : "bad")), width: 1.5 },
    },
  };
  return [line, dashes];
}
