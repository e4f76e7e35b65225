// The table. Only one page of it is ever in the document, so its cost does not grow with the sweep.

const table = { columns: [], sortedBy: null, direction: 1, sorted: [], page: 0 };

/** A column has a `text` for each run, and an `order`, in which null and NaN come last whichever way it is sorted. */
function tableColumns() {
  const ifAny = (has, column) => (runs.some(has) ? [column] : []);
  const fromText = (name, field) => ({
    name,
    text: (run) => runs[run][field] ?? "",
    order: (run) => runs[run][field] ?? null,
  });
  const rank = {
    name: "rank",
    isNumeric: true,
    text: (run) => (hasSucceeded(run) && isNumber(view.metric.values[run]) ? grouped(view.metric.rank[run] + 1) : "–"),
    order: (run) => view.metric.rank[run],
  };
  const ofMetric = (metric) => ({
    name: metric.name,
    isNumeric: true,
    firstDirection: metric.sign,
    text: (run) => brief(metric.values[run]),
    exact: (run) => numeral(metric.values[run]),
    order: (run) => metric.values[run],
  });
  const ofKey = (key) => ({
    name: key.name,
    isNumeric: key.levels.every((level) => level.number !== undefined || level.unset),
    text: (run) => levelOf(key, run).text,
    order: (run) => (levelOf(key, run).unset ? null : key.of[run]),
  });
  const state = {
    name: "state",
    text: (run) => `${STATE_MARKS[runs[run].state]} ${stateOf(run)}`,
    style: (run) => (runs[run].stale && hasSucceeded(run) ? "stale" : runs[run].state),
    order: stateOf,
  };
  const time = {
    name: "time",
    isNumeric: true,
    text: (run) => (runs[run].seconds === undefined ? "–" : duration(runs[run].seconds)),
    order: (run) => runs[run].seconds ?? null,
  };
  return [
    ...(metrics.some((metric) => metric.isMeasured) ? [rank] : []),
    { name: "run", text: (run) => runs[run].name, order: (run) => run },
    state,
    ...metrics.map(ofMetric),
    ...keys.map(ofKey),
    ...ifAny((run) => run.seconds !== undefined, time),
    ...ifAny((run) => run.launch !== runs[0].launch, fromText("launch", "launch")),
    ...ifAny((run) => run.commit !== runs[0].commit, fromText("commit", "commit")),
    { ...fromText("id", "id"), style: () => "absent" },
    ...ifAny((run) => run.reason, fromText("reason", "reason")),
  ];
}

function setUpTable() {
  table.columns = tableColumns();
  table.sortedBy = table.columns[0];
  for (const column of table.columns) {
    const button = element("button", { type: "button", title: `Sort by ${column.name}` }, clip(column.name, 40));
    button.addEventListener("click", () => {
      table.direction = table.sortedBy === column ? -table.direction : (column.firstDirection ?? 1);
      table.sortedBy = column;
      showTable();
    });
    column.head = element("th", { scope: "col", class: column.isNumeric ? "number" : "" }, button);
  }
  document.querySelector("thead").append(element("tr", {}, ...table.columns.map((column) => column.head)));
  byId("previous").addEventListener("click", () => showPage(table.page - 1));
  byId("next").addEventListener("click", () => showPage(table.page + 1));
  byId("page-size").addEventListener("change", () => showPage(0));
  byId("pager").hidden = runs.length <= Number(byId("page-size").value);
}

function showTable() {
  const { sortedBy, direction } = table;
  const lateness = (order) => (order === null ? 2 : Number(Number.isNaN(order)));
  const entries = view.runs.map((run) => ({ run, order: sortedBy.order(run) }));
  entries.sort(
    ({ order: one }, { order: other }) =>
      lateness(one) - lateness(other) || direction * ((one > other) - (one < other)),
  );
  table.sorted = entries.map(({ run }) => run);
  for (const { head } of table.columns) head.removeAttribute("aria-sort");
  sortedBy.head.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  byId("shown").textContent =
    view.runs.length === runs.length ? "" : `${grouped(view.runs.length)} of ${grouped(runs.length)} match`;
  showPage(0);
}

function showPage(page) {
  const size = Number(byId("page-size").value);
  const pages = Math.max(1, Math.ceil(table.sorted.length / size));
  const cell = (column, run) => {
    const text = column.text(run);
    const classes = [column.isNumeric && "number", text.length > 48 && "long", column.style?.(run)];
    return element("td", { class: classes.filter(Boolean).join(" "), title: column.exact?.(run) ?? "" }, text);
  };
  const row = (run) =>
    element(
      "tr",
      { class: run === view.metric?.winner ? "winner" : "" },
      ...table.columns.map((column) => cell(column, run)),
    );
  table.page = page;
  document.querySelector("tbody").replaceChildren(...table.sorted.slice(page * size, (page + 1) * size).map(row));
  byId("page").textContent = `${grouped(page + 1)} / ${grouped(pages)}`;
  byId("previous").disabled = page === 0;
  byId("next").disabled = page === pages - 1;
}
