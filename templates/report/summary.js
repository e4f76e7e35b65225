// The head of the page. It speaks of all runs, whatever the filter.

const STATE_MARKS = {
  succeeded: "✓",
  pruned: "■",
  failed: "✕",
  cancelled: "⊘",
  unknown: "?",
  running: "●",
  starting: "◐",
  queued: "○",
  new: "○",
};

function showFacts() {
  byId("title").textContent = report.title;
  const fact = ([name, text]) => element("div", {}, element("dt", {}, name), element("dd", {}, text));
  byId("facts").append(...report.facts.map(fact));
}

/** A message for the terminal, as a sentence. */
function remark(text) {
  const parts = `${text[0].toUpperCase()}${text.slice(1)}.`.split("`");
  return element("li", {}, ...parts.map((part, at) => (at % 2 ? element("code", {}, part) : part)));
}

function showWinner() {
  const { metric } = view;
  const lines = (label, large, ...rest) =>
    byId("winner").replaceChildren(
      element("p", { class: "note" }, label),
      element("p", { class: "large" }, large),
      ...rest,
    );
  const remarks = view.isByMeans ? metric.remarksOnMeans : (metric?.remarks ?? []);
  byId("remarks").replaceChildren(...remarks.map(remark));
  if (!metric)
    return lines(
      "Best run",
      "No metrics",
      element("p", { class: "note" }, "Name one under [metrics] in the sweep file to rank and plot the runs."),
    );
  const words = [metric.goal === "min" ? "Lowest" : "Highest", view.isByMeans && "mean", metric.name];
  const label = words.filter(Boolean).join(" ") + (metric.reduce ? ` (${metric.reduce})` : "");
  const [winner] = rankedRuns();
  if (rankOf(winner) === null) {
    const lack = view.isByMeans ? "No config has a mean that is a number." : "No run has succeeded with a number.";
    return lines(label, "No results yet", element("p", { class: "note" }, lack));
  }
  const setting = (key) =>
    element("code", { title: levelOf(key, winner).text }, `${key.name} = ${clip(briefLevel(key, winner), 80)}`);
  const settings = element("p", { class: "chips" }, ...keys.filter((key) => !isAveraged(key)).map(setting));
  const large = (text) => element("span", { title: numeral(scoreOf(metric, winner)) }, text);
  const stale = (view.isByMeans ? seedsOf(winner) : [winner]).some((run) => runs[run].stale) ? " (stale)" : "";
  if (!view.isByMeans)
    return lines(`${label}, from ${runs[winner].name}${stale}`, large(brief(metric.values[winner])), settings);
  const mean = meanOf(metric, winner);
  lines(`${label} over ${seeds.over.join(" and ")}, n = ${mean.n}${stale}`, large(briefMean(mean)), settings);
}

function showProgress() {
  const chip = (kind, words, number, filter) => {
    const button = element("button", { type: "button", class: kind, title: "Show only these runs" }, words);
    button.addEventListener("click", () => setFilter(byId("filter").value === filter ? "" : filter));
    return number > 0 ? [button] : [];
  };
  const states = Object.entries(STATE_MARKS).flatMap(([state, mark]) => {
    const number = runs.filter((run) => run.state === state).length;
    return chip(state, `${mark} ${grouped(number)} ${state}`, number, `run.state=${state}`);
  });
  const stale = runs.filter((run) => run.stale).length;
  byId("progress").append(
    element("p", { class: "note" }, `${count(keys.length, "key")} swept`),
    element("p", { class: "large" }, count(runs.length, "run")),
    element("p", { class: "chips" }, ...states, ...chip("stale", `△ ${grouped(stale)} stale`, stale, "run.stale=true")),
  );
}
