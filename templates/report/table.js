// The table. Only one page of it is ever in the document, so its cost does not grow with the sweep.

const table = { columns: [], sortedBy: null, direction: 1, sorted: [], page: 0 };

function setUpTable() {
  byId("previous").addEventListener("click", () => showPage(table.page - 1));
  byId("next").addEventListener("click", () => showPage(table.page + 1));
  byId("page-size").addEventListener("change", () => showPage(0));
  byId("pager").hidden = runs.length <= Number(byId("page-size").value);
  new ResizeObserver(placePinnedColumns).observe(document.querySelector("table"));
}

const columnClasses = (column) => [column.isNumeric && "number", column.isPinned && "pinned"].filter(Boolean);

/** Makes the columns for the chosen metric and ranking, sorted by rank. */
function showColumns() {
  table.columns = view.isByMeans ? configColumns() : runColumns();
  [table.sortedBy, table.direction] = [table.columns[0], 1];
  for (const column of table.columns) {
    const button = element("button", { type: "button", title: `Sort by ${column.name}` }, clip(column.name, 40));
    button.addEventListener("click", () => {
      table.direction = table.sortedBy === column ? -table.direction : (column.firstDirection ?? 1);
      table.sortedBy = column;
      showTable();
    });
    column.head = element("th", { scope: "col", class: columnClasses(column).join(" ") }, button);
  }
  document.querySelector("thead").replaceChildren(element("tr", {}, ...table.columns.map((column) => column.head)));
  byId("runs-title").textContent = view.isByMeans ? "Configs" : "Runs";
}

/** A second pinned column stops where the first one ends. */
function placePinnedColumns() {
  const width = document.querySelector("th.pinned")?.offsetWidth ?? 0;
  document.querySelector("table").style.setProperty("--first-pinned", `${width}px`);
}

function showTable() {
  const { sortedBy, direction } = table;
  const lateness = (order) => (order === null ? 2 : Number(Number.isNaN(order)));
  const entries = view.rows.map((run) => ({ run, order: sortedBy.order(run) }));
  entries.sort(
    ({ order: one }, { order: other }) =>
      lateness(one) - lateness(other) || direction * ((one > other) - (one < other)),
  );
  table.sorted = entries.map(({ run }) => run);
  for (const { head } of table.columns) head.removeAttribute("aria-sort");
  sortedBy.head.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  const total = view.isByMeans ? seeds.configs.length : runs.length;
  byId("shown").textContent =
    view.runs.length === runs.length ? "" : `${grouped(view.rows.length)} of ${grouped(total)} match`;
  showTableNote();
  showPage(0);
}

function showTableNote() {
  const isSplit = view.isByMeans && view.rows.flatMap(seedsOf).length > view.runs.length;
  const sentences = [
    view.isByMeans && "Mean ± sample standard deviation, of the n runs that succeeded with a value.",
    view.isByMeans && view.runs.some(isPruned) && "A config with a pruned run has no mean.",
    isSplit && "A config is listed if any of its runs matches, and its mean is still of them all.",
    ...metrics.map(({ name, reduce }) => reduce && `A run's ${name}: ${reduce}.`),
  ];
  byId("table-note").textContent = sentences.filter(Boolean).join(" ");
}

function showRows(rows) {
  const cell = (column, run) => {
    const text = column.text(run);
    const classes = [...columnClasses(column), text.length > 48 && "long", column.style?.(run)];
    return element("td", { class: classes.filter(Boolean).join(" "), title: column.exact?.(run) ?? "" }, text);
  };
  const row = (run) =>
    element("tr", { class: rankOf(run) === 1 ? "winner" : "" }, ...table.columns.map((column) => cell(column, run)));
  document.querySelector("tbody").replaceChildren(...rows.map(row));
  placePinnedColumns();
}

function showPage(page) {
  const size = Number(byId("page-size").value);
  const pages = Math.max(1, Math.ceil(table.sorted.length / size));
  table.page = page;
  showRows(table.sorted.slice(page * size, (page + 1) * size));
  byId("page").textContent = `${grouped(page + 1)} / ${grouped(pages)}`;
  byId("previous").disabled = page === 0;
  byId("next").disabled = page === pages - 1;
}
