// On paper nothing can be unfolded, scrolled or waited for.

const diseaseTables = () => [...document.querySelectorAll(".diseases")].map((block) => DiseaseTable.of.get(block));
let unfolded = [];

addEventListener("beforeprint", () => {
  unfolded = [...document.querySelectorAll("details:not([open])")];
  for (const part of unfolded) part.open = true;
  for (const table of diseaseTables()) table.list(Infinity);
  drawAllNow();
  // With a viewBox, page.css can shrink a figure to the paper.
  for (const plot of document.querySelectorAll(".js-plotly-plot")) {
    if (!plot.layout) continue;
    const { width, height } = plot.layout;
    for (const layer of plot.querySelectorAll(".main-svg")) layer.setAttribute("viewBox", `0 0 ${width} ${height}`);
    plot.style.setProperty("--width", width);
    plot.style.setProperty("--height", height);
  }
});

addEventListener("afterprint", () => {
  for (const part of unfolded) part.open = false;
  for (const table of diseaseTables()) table.list();
});
