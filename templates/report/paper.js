// Printing. A browser lays out its pages after the last script has run, so all that a script must fit is first put
// at a width that both A4 and Letter have.

const MOST_PRINTED_ROWS = 1000;

/** Paper cannot scroll, so what is wider than its parent is shrunk. */
function shrinkToFit(node) {
  node.style.zoom = Math.min(1, (node.parentNode.clientWidth - 1) / node.offsetWidth);
}

function layOutForPaper() {
  const { sorted } = table;
  document.documentElement.classList.remove("dark");
  document.documentElement.classList.add("paper");
  showRows(sorted.slice(0, MOST_PRINTED_ROWS));
  const sentences = [
    view.filter && `Filter: ${view.filter}.`,
    sorted.length > MOST_PRINTED_ROWS && `The first ${grouped(MOST_PRINTED_ROWS)} of ${count(sorted.length, "row")}.`,
  ];
  byId("printed").textContent = sentences.filter(Boolean).join(" ");
  // A plot that is only updated keeps its old margins until after printing, so each is drawn anew.
  for (const { node } of plots) Plotly.purge(node);
  plots.forEach(draw);
  document.querySelectorAll("table, .plot").forEach(shrinkToFit);
}

function layOutForScreen() {
  document.documentElement.classList.remove("paper");
  for (const node of document.querySelectorAll("table, .plot")) node.style.zoom = "";
  byId("printed").textContent = "";
  showPage(table.page);
}
