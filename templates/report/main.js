// Ties the controls to the table and the plots.

let passesFilter = () => true;

function refresh() {
  view.runs = ranked().filter(passesFilter);
  showTable();
  redrawFigures();
}

/** A filter that cannot be read leaves the last one in force. */
function readFilter() {
  let problem = "";
  try {
    passesFilter = parseFilter(byId("filter").value);
    refresh();
  } catch (error) {
    if (!(error instanceof FilterError)) throw error;
    problem = error.message;
  }
  byId("filter-problem").textContent = problem;
  byId("filter").setAttribute("aria-invalid", problem !== "");
}

function setUpFilter() {
  const [filter, [key]] = [byId("filter"), tellingKeys()];
  const level = key?.levels[key.levels.length >> 1];
  const example = level?.number === undefined ? "" : `${filterWord(key.name)}<=${numeral(level.number, 3)} `;
  filter.placeholder = `any text, or ${clip(example, 40)}state!=failed`;
  let [timer, applied] = [undefined, ""];
  const apply = () => {
    clearTimeout(timer);
    if (applied !== filter.value) readFilter();
    applied = filter.value;
  };
  filter.addEventListener("change", apply);
  filter.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(apply, 200);
  });
}

function setUpMetrics() {
  const select = byId("metric");
  select.append(...metrics.map((metric, at) => element("option", { value: at }, clip(metric.name, 60))));
  select.addEventListener("change", () => {
    view.metric = metrics[select.value];
    showWinner();
    refresh();
  });
  for (const id of ["scale", "outliers", "combine"]) byId(id).addEventListener("change", redrawFigures);
  for (const label of document.querySelectorAll(".measured"))
    label.hidden = !metrics.some((metric) => metric.isMeasured);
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
  // Paper is white, and has room for the plots that were never scrolled to.
  addEventListener("beforeprint", () => {
    document.documentElement.classList.remove("dark");
    plots.forEach(draw);
  });
  addEventListener("afterprint", apply);
  apply();
}

setUpTheme();
showFacts();
showWinner();
showProgress();
setUpFilter();
setUpMetrics();
setUpTable();
if (metrics.some((metric) => metric.isMeasured)) {
  if (keys.length > 0) addKeyPlots();
  addCurves();
  if (keys.length > 1) addHeatMap();
}
if (keys.length > 1) addParallelCoordinates();
addPacking();
refresh();
document.querySelector("main").hidden = false;
// plotly.js comes after this script, so the summary and the table do not wait for it.
addEventListener("DOMContentLoaded", startDrawing);
