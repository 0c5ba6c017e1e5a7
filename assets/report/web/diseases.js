// The table of diseases: searching, sorting, and choosing the one that the figures below it show.

const ROWS_SHOWN = 100;
const EVERYDAY_NAMES = new Map(Object.entries(readJson(document.getElementById("everyday-names"))));
const plain = (text) =>
  text.toLowerCase().normalize("NFD").replace(/[\u0300-\u036f'’]/g, "").replace(/[^\p{L}\p{N}.]+/gu, " ").trim();
// The WHO spells as in Britain, and "anemia" should find anaemia.
const folded = (text) => text.replace(/[ao]e/g, "e").replace(/our/g, "or");

// 2 if what was typed is the disease's code or one of its names, 1 if its names have every word, and otherwise 0.
function fit(code, typed) {
  const words = plain(typed).split(" ").filter(Boolean);
  const names = [code, nameOf(code).replace(`${code} `, ""), ...(EVERYDAY_NAMES.get(code) ?? [])].map(plain);
  if (names.some((name) => folded(name) === folded(words.join(" ")))) return 2;
  const text = ` ${names.join(" ")}`;
  // A short word must start one, or "MS" would find every neoplasm.
  const has = (word) => (word.length < 4 ? text.includes(` ${word}`) : text.includes(word) || folded(text).includes(folded(word)));
  return Number(words.every((word) => has(word) || has(word.replace(/^([a-z]\d\d)\.?\d+$/, "$1"))));
}

class DiseaseTable {
  static of = new WeakMap();

  constructor(block) {
    const { rows, columns, definitions } = readJson(block.querySelector("script"));
    this.block = block;
    this.section = block.closest("section");
    this.slug = placeOf(block).slug;
    this.search = block.querySelector("input");
    this.columns = columns;
    this.definitions = new Map(Object.entries(definitions));
    this.found = this.rows = rowsOf(rows);
    DiseaseTable.of.set(block, this);
    this.search.addEventListener("input", () => this.filter());
    block.querySelector(".save-csv").addEventListener("click", () => saveRows(block, ["diseases"], this.found));
    for (const heading of block.querySelectorAll("th")) {
      heading.querySelector("button").addEventListener("click", () => this.sort(heading));
    }
    this.list();
    this.show(choiceOf(this.slug, "disease") ?? this.rows[0].code);
  }

  filter() {
    const typed = this.search.value;
    const fits = new Map(this.rows.map(({ code }) => [code, fit(code, typed)]));
    this.found = this.rows.filter(({ code }) => fits.get(code)).sort((a, b) => fits.get(b.code) - fits.get(a.code));
    this.list();
    const [before, best] = [choiceOf(this.slug, "disease"), this.found[0]?.code];
    if (!best) this.show(null);
    else this.choose(fits.get(before) === fits.get(best) ? before : best);
  }

  sort(heading) {
    const column = heading.dataset.column;
    const before = heading.getAttribute("aria-sort");
    const isRising = before ? before === "descending" : column === "disease";
    for (const other of this.block.querySelectorAll("th")) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", isRising ? "ascending" : "descending");
    const compare = (a, b) => (a < b ? -1 : a > b ? 1 : 0) * (isRising ? 1 : -1);
    const order = (a, b) => isKnown(b[column]) - isKnown(a[column]) || compare(a[column], b[column]);
    for (const rows of [this.rows, this.found]) rows.sort(order);
    this.list();
  }

  list(most = ROWS_SHOWN) {
    const number = (value, places) =>
      isKnown(value) ? value.toLocaleString("en", { minimumFractionDigits: places, maximumFractionDigits: places }) : "–";
    const lines = this.found.slice(0, most).map((row) => {
      const name = element("td", { className: "text" }, element("button", { textContent: row.disease }));
      const cells = Object.entries(this.columns).map(([column, [, places]]) => element("td", {}, number(row[column], places)));
      const line = element("tr", { onclick: () => this.choose(row.code) }, name, ...cells);
      line.dataset.code = row.code;
      return line;
    });
    this.block.querySelector("tbody").replaceChildren(...lines);
    this.markChosen();
    const count = `${number(this.found.length, 0)} of ${number(this.rows.length, 0)}`;
    this.block.querySelector("output").textContent = !lines.length ? "No disease here has that name or code"
      : this.found.length > most ? `${count}; the first ${most} are listed` : count;
  }

  markChosen() {
    for (const line of this.block.querySelectorAll("tbody tr")) line.classList.toggle("chosen", line.dataset.code === this.code);
  }

  choose(code) {
    remember(this.slug, "disease", code);
    this.show(code);
  }

  // No figure is left on show for null, or for a disease that this cut-off lacks.
  show(code) {
    if (code === this.code) return;
    this.code = code;
    this.markChosen();
    const isHere = this.rows.some((row) => row.code === code);
    const frames = this.section.querySelectorAll("figure");
    const isTold = isKnown(code) && (frames.length || !isHere);
    this.section.dataset.shows = !isHere ? "nothing" : this.definitions.has(code) ? "named" : "disease";
    this.section.dataset.code = isHere ? code : "";
    this.block.querySelector("h4").textContent = isTold ? nameOf(code) : "";
    this.block.querySelector(".definition").textContent =
      !isTold ? "" : isHere ? (this.definitions.get(code) ?? "") : "It has no results at this cut-off.";
    drawSoon(frames);
  }
}

function openDisease(from, code) {
  const table = DiseaseTable.of.get(from.closest(".cohort").querySelector(".diseases"));
  if (!table?.rows.some((row) => row.code === code)) return;
  // As a link does, so that Back returns to the figure.
  history.pushState(null, "", `#${table.section.id}`);
  remember(table.slug, "disease", code);
  table.search.value = code;
  table.filter();
  table.section.scrollIntoView();
}
