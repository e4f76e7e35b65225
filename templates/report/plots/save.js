// Saves a plot as a file for a paper or a slide: on white whatever the theme, and no narrower than a column of text.

const LEAST_SAVED_WIDTH = 560;

function saveButtons(plot) {
  const button = (format) => {
    const words = format.toUpperCase();
    const made = element("button", { type: "button", "aria-label": `Save as ${words}` }, words);
    made.addEventListener("click", () => save(plot, format));
    return made;
  };
  return element("div", { class: "save note" }, "Save", button("svg"), button("png"));
}

function inLightTheme(make) {
  const wasDark = isDark();
  document.documentElement.classList.remove("dark");
  const made = make();
  document.documentElement.classList.toggle("dark", wasDark);
  return made;
}

function save(plot, format) {
  const { name, traces, layout } = inLightTheme(() => compose(plot, Math.max(plot.width, LEAST_SAVED_WIDTH)));
  // The reader may have zoomed in.
  for (const side of plot.isCurrent ? ["xaxis", "yaxis"] : []) {
    const { range, tickvals, ticktext } = plot.node.layout[side];
    if (layout[side].fixedrange === false) Object.assign(layout[side], { range, tickvals, ticktext });
  }
  const filename = clip(`${report.title}-${name}`, 120).replace(/[^\p{L}\p{N}._]+/gu, "-");
  const { width, height } = layout;
  Plotly.downloadImage({ data: traces, layout }, { format, filename, width, height, scale: format === "png" ? 3 : 1 });
}
