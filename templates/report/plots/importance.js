// Which keys matter. src/analysis/results/importance.rs has worked that out, so the filter does not change it.

const MOST_BARS = 15;

const percent = (share) => `${Math.round(100 * share)}%`;

function addImportance(isWide) {
  const figure = addFigure("importance", isWide, ({ title, say }) => {
    const { importance } = view.metric;
    title.textContent = `Which keys matter to ${view.metric.name}`;
    say(...importanceNotes(importance));
  });
  addPlot(figure, importancePlot);
}

function importanceNotes({ keys: found, configs, least, explained }) {
  const noun = seeds ? "config" : "run";
  if (configs < least) return [`This needs ${least} ${noun}s that finished or were pruned, and has ${configs}.`];
  if (!found) return [`No ${noun} did better than another.`];
  return [
    "A bar is the share of the ranking's variance that cannot be predicted without that key.",
    found.some(({ isClear, isNegligible }) => !isClear && !isNegligible) && "An uncertain one needs more runs.",
    `All keys together predict ${percent(explained)}, over ${count(configs, noun)}${view.filter && ", whatever the filter"}.`,
    runs.some((_, run) => isPruned(run)) && "A pruned run is ranked at the step that it reached.",
    found.length > MOST_BARS && `Drawn are the first ${MOST_BARS} of ${found.length} keys.`,
  ];
}

function importancePlot() {
  const { name, importance } = view.metric;
  const bars = [...(importance.keys ?? [])].sort((one, other) => other.share - one.share).slice(0, MOST_BARS);
  const reach = bars.map(({ share, margin }) => Math.min(1, share + margin));
  const inkOf = ({ isClear }) => colour(isClear ? "accent" : "faint");
  const trace = {
    type: "bar",
    orientation: "h",
    x: bars.map(({ share }) => share),
    y: [...bars.keys()],
    width: Math.min(0.6, 0.12 * bars.length),
    marker: {
      color: bars.map(({ isClear }) => colour(isClear ? "accent" : "card")),
      line: { color: bars.map(inkOf), width: 1 },
    },
    error_x: {
      array: bars.map(({ share }, at) => reach[at] - share),
      arrayminus: bars.map(({ share, margin }) => Math.min(share, margin)),
      color: colour("ink"),
      thickness: 1,
      width: 3,
    },
    hovertext: bars.map((bar) => `${inert(bar.name)}: ${percent(bar.share)} ± ${percent(bar.margin)}`),
    hoverinfo: "text",
  };
  const label = (bar, at) => ({
    x: reach[at],
    y: at,
    text: bar.isClear ? percent(bar.share) : bar.isNegligible ? "little or no effect" : "uncertain",
    xanchor: "left",
    xshift: 4,
    showarrow: false,
    font: { color: colour(bar.isClear ? "ink" : "faint") },
  });
  const names = bars.map((bar, at) => ({ at, text: bar.name }));
  return {
    name: `${name}-importance`,
    label: `How much each key matters to ${name}`,
    traces: [trace],
    layout: {
      height: Math.max(300, 60 + 20 * bars.length),
      xaxis: axis("share of the variance", { range: [0, 1.15], tickformat: ".0%", dtick: 0.25 }),
      yaxis: axis("", {
        range: [Math.max(bars.length, 1) - 0.5, -0.5],
        showgrid: false,
        ticks: "",
        ...tickSettings(names, 24),
      }),
      annotations:
        bars.length > 0 ? bars.map(label) : [{ x: 0.55, y: 0, text: "Nothing to tell yet", showarrow: false }],
    },
  };
}
