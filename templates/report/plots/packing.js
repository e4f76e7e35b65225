// The packing: a row for each container, and in it a block for each run, as wide as its share.

const MOST_ROWS = 24;

function addPacking() {
  const figure = addFigure("packing", true, ({ title }) => (title.textContent = "Packing"));
  addPlot(figure, (width) => packing(figure, width));
}

function packing(figure, width) {
  const { containers, summary } = report.packing;
  const passing = new Set(view.runs);
  const wanted = [...containers.keys()].filter((at) => containers[at].blocks.some(({ run }) => passing.has(run)));
  const isGrouped = wanted.length > MOST_ROWS;
  const kindOf = (at) => `${containers[at].gpus} ${containers[at].blocks.map(({ share }) => share).sort()}`;
  const allRows = isGrouped
    ? [...groupBy(wanted, kindOf).values()].sort((one, other) => other.length - one.length)
    : wanted.map((at) => [at]);
  const rows = allRows
    .slice(0, MOST_ROWS)
    .map((alike) => ({ ...containers[alike[0]], label: isGrouped ? `${grouped(alike.length)} ×` : String(alike[0]) }));

  // Among containers with GPUs, one without is drawn as wide as the widest.
  const gpus = Math.max(0, ...rows.map((row) => row.gpus));
  const unit = (row) => (row.gpus ? 1 : gpus || 1);
  const placed = rows.flatMap((row, y) =>
    row.blocks.map((block) => ({ ...block, y, start: block.start * unit(row), width: block.width * unit(row) })),
  );
  // A run that waits in a queue starts where its container ends.
  const blocks = placed.filter(({ start, y }) => start < (rows[y].gpus || unit(rows[y])) - 1e-9);
  const shares = [...groupBy(blocks, ({ share }) => share)].sort(([, [one]], [, [other]]) => other.width - one.width);
  const bars = { type: "bar", orientation: "h", width: 0.8 };
  const room = {
    ...bars,
    y: [...rows.keys()],
    x: rows.map((row) => row.gpus || unit(row)),
    marker: { color: colour("rule") },
    hoverinfo: "skip",
    showlegend: false,
  };
  const filled = shares.map(([share, some], place) => {
    const fill = shade(shares.length > 1 ? 0.3 + (0.5 * place) / (shares.length - 1) : 0.45);
    const textOf = (block) => (isGrouped ? share : runs[block.run].name);
    const fits = (block) => (block.width / (gpus || 1)) * (width - 80) > 7 * textOf(block).length + 6;
    return {
      ...bars,
      name: share,
      y: some.map(({ y }) => y),
      base: some.map(({ start }) => start),
      x: some.map((block) => block.width),
      text: some.map((block) => (fits(block) ? inert(textOf(block)) : "")),
      textposition: "inside",
      insidetextanchor: "middle",
      textfont: { size: 11, color: inkOn(fill) },
      hovertext: some.map(({ run }) =>
        isGrouped ? `${share} of a node` : `${describeRun(run)}<br>${share} of a node`,
      ),
      hoverinfo: "text",
      marker: {
        color: fill,
        opacity: some.map(({ run }) => (isGrouped || passing.has(run) ? 1 : 0.3)),
        line: { color: colour("card"), width: 1.5 },
      },
    };
  });
  figure.say(
    summary,
    blocks.length < placed.length && "Runs that wait in a queue are not drawn.",
    isGrouped && "Containers that are packed alike share a row.",
    allRows.length > rows.length && `Not drawn: ${count(allRows.length - rows.length, "rarer kind")}.`,
    passing.size < runs.length && "Only containers with a run that passes the filter are drawn.",
  );
  const ticks = gpus ? { dtick: Math.ceil(gpus / 16) } : { dtick: 0.25, tickformat: ".0%" };
  return {
    name: "packing",
    label: `Runs in containers. ${summary}`,
    traces: [room, ...filled],
    layout: {
      height: 96 + 28 * Math.max(rows.length, 1),
      margin: { l: 56, r: 20, t: 32, b: 44 },
      barmode: "overlay",
      showlegend: shares.length <= 12,
      legend: legendOnTop({ title: { text: "share of a node" }, itemclick: false, itemdoubleclick: false }),
      xaxis: axis(gpus ? "GPUs" : "share of the container", { range: [0, gpus || 1], showgrid: false, ...ticks }),
      yaxis: axis(isGrouped ? "containers" : "container", {
        range: [Math.max(rows.length, 1) - 0.5, -0.5],
        showgrid: false,
        showline: false,
        ticks: "",
        ticklabelstandoff: 6,
        ...tickSettings(rows.map(({ label }, at) => ({ at, text: label }))),
      }),
    },
  };
}
