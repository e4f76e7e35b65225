// The head of the page. It speaks of all runs, whatever the filter.

const STATE_MARKS = {
  succeeded: "✓",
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
  byId("remarks").replaceChildren(...(metric?.remarks ?? []).map(remark));
  if (!metric)
    return lines(
      "Best run",
      "No metrics",
      element("p", { class: "note" }, "Name one under [metrics] in the sweep file to rank and plot the runs."),
    );
  const label = `${metric.goal === "min" ? "Lowest" : "Highest"} ${metric.name}`;
  if (metric.winner === null) {
    return lines(
      label,
      "No results yet",
      element("p", { class: "note" }, "No run has succeeded with a number for this metric."),
    );
  }
  const [{ name, stale }, value] = [runs[metric.winner], metric.values[metric.winner]];
  const setting = (key) => element("code", {}, `${key.name} = ${clip(levelOf(key, metric.winner).text, 80)}`);
  lines(
    `${label}, from ${name}${stale ? " (stale)" : ""}`,
    element("span", { title: numeral(value) }, brief(value)),
    element("p", { class: "chips" }, ...keys.map(setting)),
  );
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
