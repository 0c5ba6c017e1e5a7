// Starting the page, changing a cohort's cut-off, and following the reader in the contents.

function start(part) {
  for (const block of part.querySelectorAll(".diseases")) new DiseaseTable(block);
  drawSoon(part.querySelectorAll("figure"));
}

// Each cut-off waits in a <template>, which costs the browser next to nothing until it is shown.
function showCutoff(slug, cutoff) {
  for (const holder of document.querySelectorAll(`[data-holds="${slug}"]`)) {
    const shown = holder.querySelector(":scope > :not(template)");
    if (shown.dataset.cutoff === cutoff) continue;
    for (const plot of shown.querySelectorAll(".js-plotly-plot")) Plotly.purge(plot);
    const wanted = holder.querySelector(`template[data-cutoff="${cutoff}"]`).content.firstElementChild.cloneNode(true);
    shown.replaceWith(wanted);
    start(wanted);
  }
  for (const menu of document.querySelectorAll(`select[data-cutoffs-of="${slug}"]`)) menu.value = cutoff;
  followReader();
}

function followReader() {
  const passed = [...document.querySelectorAll("main [id].stop")].filter((stop) => stop.getBoundingClientRect().top < 160);
  const address = `#${passed.at(-1)?.id ?? "findings"}`;
  for (const link of document.querySelectorAll("nav a")) link.classList.toggle("here", link.getAttribute("href") === address);
  for (const group of document.querySelectorAll("nav .group")) group.classList.toggle("open", !!group.querySelector(".here"));
}

for (const holder of document.querySelectorAll("[data-holds]:has(template)")) {
  const shown = holder.firstElementChild;
  const kept = element("template");
  kept.dataset.cutoff = shown.dataset.cutoff;
  kept.content.append(shown.cloneNode(true));
  holder.append(kept);
}

document.addEventListener("change", ({ target }) => {
  if (!target.dataset.cutoffsOf) return;
  remember(target.dataset.cutoffsOf, "cutoff", target.value);
  showCutoff(target.dataset.cutoffsOf, target.value);
});
document.addEventListener("click", ({ target }) => {
  if (target.matches(".table .save-csv")) saveTable(target.closest(".table"));
});
addEventListener("scroll", followReader, { passive: true });

let drawnWidth = drawingWidth();
addEventListener("resize", () => {
  if (matchMedia("print").matches || drawingWidth() === drawnWidth) return;
  drawnWidth = drawingWidth();
  drawSoon(document.querySelectorAll("figure"));
});

start(document);
for (const menu of document.querySelectorAll("select[data-cutoffs-of]")) {
  const cutoff = choiceOf(menu.dataset.cutoffsOf, "cutoff");
  if ([...menu.options].some(({ value }) => value === cutoff)) showCutoff(menu.dataset.cutoffsOf, cutoff);
}
followReader();
