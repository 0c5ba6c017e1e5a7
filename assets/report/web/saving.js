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
  const [header, ...rows] = [...block.querySelectorAll("tr")].map((row) => [...row.cells].map((cell) => cell.textContent.trim()));
  const notices = [...(block.closest("section")?.querySelectorAll(".notice") ?? [])].map((notice) => [notice.textContent]);
  saveCsv(block, [block.dataset.name.toLowerCase()], header, [...rows, ...notices]);
}

function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// The drawing, under its title and above its caption, so that it can be read without the page.
async function saveSvg(plot, words, title, caption) {
  const { width, height } = plot.layout;
  const address = await Plotly.toImage(plot, { format: "svg", width, height });
  const drawing = new DOMParser().parseFromString(decodeURIComponent(address.slice(address.indexOf(",") + 1)), "image/svg+xml");
  let bottom = 4;
  const paragraph = (text, size, weight, fill) =>
    wrapped(text, width - 24, size, weight).map((line) => {
      bottom += 1.35 * size;
      return svgElement("text", { "x": 8, "y": bottom, fill, "font-family": FONT, "font-size": size, "font-weight": weight }, line);
    });
  const parts = paragraph(title, 15, "bold", INK);
  parts.push(svgElement("g", { transform: `translate(0 ${bottom + 8})` }, ...drawing.documentElement.childNodes));
  bottom += height + 8;
  parts.push(...paragraph(caption, 12, "normal", INK), ...paragraph(plot.closest(".cohort").dataset.rounding, 11, "normal", FAINT));
  const size = { width, height: Math.ceil(bottom + 10) };
  const paper = svgElement("rect", { ...size, fill: "#ffffff" });
  const whole = svgElement("svg", { ...size, viewBox: `0 0 ${size.width} ${size.height}` }, svgElement("title", {}, title), paper, ...parts);
  save(`${fileName(plot, ...words)}.svg`, new XMLSerializer().serializeToString(whole), "image/svg+xml");
}
