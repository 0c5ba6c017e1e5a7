// Figures as SVG, and their numbers as CSV.

// A spreadsheet would run text that starts like a formula. After an apostrophe it stays text.
function csvCell(value) {
  if (!isKnown(value)) return "";
  if (typeof value !== "string") return String(value);
  const text = /^\s*[=+\-@]|^[\t\r]/.test(value) && !/^-\d+(\.\d+)?$/.test(value) ? `'${value}` : value;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function save(name, text, type) {
  const link = element("a", { href: URL.createObjectURL(new Blob([text], { type })), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

// The cohort, cut-off and label of made-up data that hold for an element.
const placeOf = (inner) => inner.closest("[data-cohort]").dataset;

function fileName(inner, ...words) {
  const { slug, day } = placeOf(inner);
  const name = [slug, day, ...words].filter(Boolean).join("-").replace(/[^\p{L}\p{N}]+/gu, "-");
  return name.slice(0, 120).replace(/-$/, "");
}

function saveCsv(inner, words, header, rows) {
  const { cohort, day, stamp } = placeOf(inner);
  const context = Object.entries({ cohort, cutoff: day, label: stamp }).filter(([, value]) => value);
  const lines = [[...context.map(([name]) => name), ...header], ...rows.map((row) => [...context.map(([, value]) => value), ...row])];
  // Without the byte-order mark, Excel does not read UTF-8.
  const text = `\ufeff${lines.map((line) => line.map(csvCell).join(",")).join("\r\n")}\r\n`;
  save(`${fileName(inner, ...words)}.csv`, text, "text/csv");
}

function saveRows(inner, words, rows) {
  saveCsv(inner, words, Object.keys(rows[0] ?? {}), rows.map(Object.values));
}

function saveTable(block) {
  const [header, ...rows] = [...block.querySelectorAll("tr")].map((row) => [...row.cells].map((cell) => cell.textContent));
  const notices = [...block.closest("section").querySelectorAll(".notice")].map((notice) => [notice.textContent]);
  saveCsv(block, [block.dataset.name.toLowerCase()], header, [...rows, ...notices]);
}

async function saveSvg(plot, words) {
  const address = await Plotly.toImage(plot, { format: "svg", width: plot.layout.width, height: plot.layout.height });
  save(`${fileName(plot, ...words)}.svg`, decodeURIComponent(address.slice(address.indexOf(",") + 1)), "image/svg+xml");
}
