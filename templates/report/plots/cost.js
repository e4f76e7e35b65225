// The best value so far, against what the whole sweep had cost by then.

function addCostPlot(isWide) {
  const figure = addFigure("cost", isWide, ({ title }) => (title.textContent = `Best ${view.metric.name} so far`));
  addPlot(figure, () => costPlot(figure));
}

/** The rows that have a result, in the order in which they got it. A config has its mean once all its runs have ended. */
function finishedRows() {
  const finished = view.rows.flatMap((run) => {
    const spent = (view.isByMeans ? seedsOf(run) : [run]).map((own) => cost.spent[own]);
    if (rankOf(run) === null || spent.includes(null)) return [];
    return [{ run, spent: extent(spent)[1], value: scoreOf(view.metric, run) }];
  });
  // The sort is stable, so of rows that ended together the best is first.
  return finished.sort((one, other) => one.spent - other.spent);
}

function costPlot(figure) {
  const { name, sign } = view.metric;
  const finished = finishedRows();
  const records = [];
  for (const row of finished)
    if (records.length === 0 || sign * row.value < sign * records.at(-1).value) records.push(row);
  const y = metricScale(finished.map(({ value }) => value));
  const fullRuns = (number) =>
    `${grouped(Number(number.toFixed(1)))} full run${number.toFixed(1) === "1.0" ? "" : "s"}`;
  const describe = ({ run, spent }) => {
    const what = view.isByMeans
      ? `rank ${rankOf(run)}, mean = ${briefMean(meanOf(view.metric, run))}`
      : describeRun(run);
    return `${what}<br>at a cost of ${fullRuns(spent)}`;
  };
  const marks = (rows, marker) => ({
    type: "scatter",
    mode: "markers",
    x: rows.map(({ spent }) => spent),
    y: rows.map(({ value }) => y.at(value)),
    text: rows.map(describe),
    hoverinfo: "text",
    marker,
  });
  const corners = [...records, ...records.slice(-1).map(({ value }) => ({ value, spent: cost.total }))];
  const line = {
    type: "scatter",
    mode: "lines",
    x: corners.map(({ spent }) => spent),
    y: corners.map(({ value }) => y.at(value)),
    hoverinfo: "skip",
    line: { shape: "hv", color: colour("accent"), width: 2.5 },
  };
  const dots = finished.filter((_, at) => at % Math.ceil(finished.length / CROWD) === 0);
  const pruned = runs.filter((_, run) => isPruned(run)).length;
  figure.say(
    finished.length === 0
      ? `No ${rowNoun()} has finished with a number.`
      : `A dot is a ${rowNoun()} as it finished. The best came at a cost of ${fullRuns(records.at(-1).spent)}.`,
    `The sweep has cost ${fullRuns(cost.total)}, counting each run by the share that it ran.`,
    pruned > 0 && `Pruning ${count(pruned, "run")} saved ${fullRuns(cost.saved)}.`,
  );
  return {
    name: `${name}-by-cost`,
    label: `The best ${name} so far against cost`,
    traces: [
      marks(dots, { size: dots.length > 100 ? 5 : 7, color: colour("accent"), opacity: 0.4 }),
      line,
      marks(records.slice(-1), starMarker()),
    ],
    layout: {
      xaxis: axis("cost in full runs", { range: [0, 1.03 * cost.total || 1], showgrid: false }),
      yaxis: axis(axisTitle(name, y), { range: metricRange(y), ...tickSettings([...y.ticks, ...y.bands]) }),
      shapes: y.bands.map(bandShape),
    },
  };
}
