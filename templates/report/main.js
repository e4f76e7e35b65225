// Ties the controls to the table and the plots.

/** A filter that cannot be read leaves the last one in force. */
function readFilter() {
  const say = (text, isInvalid) => {
    byId("filter-problem").textContent = text;
    byId("filter").setAttribute("aria-invalid", isInvalid);
  };
  try {
    const { passes, notices } = parseFilter(byId("filter").value);
    [view.filter, view.passes] = [byId("filter").value.trim(), passes];
    say(notices.join(" "), false);
  } catch (error) {
    if (!(error instanceof FilterError)) throw error;
    say(error.message, true);
  }
}

function refresh() {
  readFilter();
  view.runs = rankedRuns().filter(view.passes);
  view.rows = rowsOf(view.runs);
  showTable();
  redrawFigures();
}

function showRanking() {
  view.metric = metrics[byId("metric").value];
  view.isByMeans = byId("ranking").value === "means";
  // The filter is read again, since ranks and means are others now.
  [view.filter, view.passes] = ["", () => true];
  showWinner();
  showColumns();
  refresh();
}

function setUpFilter() {
  const [filter, [key]] = [byId("filter"), tellingKeys()];
  const level = key?.levels[key.levels.length >> 1];
  const example = level?.number === undefined ? "" : `${filterWord(key.name)}<=${numeral(level.number, 3)} `;
  filter.placeholder = `any text, or ${clip(example, 40)}state!=failed`;
  let [timer, applied] = [undefined, ""];
  const apply = () => {
    clearTimeout(timer);
    if (applied !== filter.value) refresh();
    applied = filter.value;
  };
  filter.addEventListener("change", apply);
  filter.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(apply, 200);
  });
}

function setUpMetrics() {
  const isMeasured = metrics.some((metric) => metric.isMeasured);
  byId("metric").append(...metrics.map((metric, at) => element("option", { value: at }, clip(metric.name, 60))));
  if (seeds && isMeasured) {
    byId("ranking").prepend(element("option", { value: "means" }, clip(`means over ${seeds.over.join(", ")}`, 60)));
    byId("ranking").value = "means";
    byId("ranking-label").hidden = false;
  }
  for (const id of ["metric", "ranking"]) byId(id).addEventListener("change", showRanking);
  for (const id of ["scale", "outliers", "combine"]) byId(id).addEventListener("change", redrawFigures);
  for (const label of document.querySelectorAll(".measured")) label.hidden = !isMeasured;
}

function setUpTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    const chosen = byId("theme").value;
    document.documentElement.classList.toggle("dark", chosen === "system" ? system.matches : chosen === "dark");
    redrawFigures();
  };
  system.addEventListener("change", apply);
  byId("theme").addEventListener("change", apply);
  addEventListener("beforeprint", layOutForPaper);
  addEventListener("afterprint", () => {
    layOutForScreen();
    apply();
  });
  apply();
}

setUpTheme();
showFacts();
showProgress();
setUpFilter();
setUpMetrics();
setUpTable();
if (metrics.some((metric) => metric.isMeasured)) {
  // A grid of a few runs is not told that it has too few.
  const hasImportance = metrics.some(({ importance }) => importance?.keys || (importance && cost));
  if (cost) addCostPlot(!hasImportance);
  if (hasImportance) addImportance(!cost);
  if (keys.length > 0) addKeyPlots();
  addCurves();
  if (keys.length > 1) addHeatMap();
}
if (keys.length > 1) addParallelCoordinates();
if (report.packing) addPacking();
showRanking();
document.querySelector("main").hidden = false;
// plotly.js comes after this script, so the summary and the table do not wait for it.
addEventListener("DOMContentLoaded", startDrawing);
