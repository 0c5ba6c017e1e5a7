// The table of diseases: searching, sorting, and choosing the one that the figures below it show.

const ROWS_SHOWN = 100;
const plain = (text) => text.toLowerCase().normalize("NFD").replace(/[\u0300-\u036f]/g, "");
// The WHO spells as in Britain, and "anemia" should find anaemia.
const folded = (text) => plain(text).replace(/[ao]e/g, "e").replace(/our/g, "or");

class DiseaseTable {
  static of = new WeakMap();

  constructor(block) {
    const { rows, columns } = readJson(block.querySelector("script"));
    this.block = block;
    this.section = block.closest("section");
    this.search = block.querySelector("input");
    this.columns = columns;
    this.rows = rowsOf(rows);
    DiseaseTable.of.set(block, this);
    this.search.addEventListener("input", () => this.filter());
    block.querySelector(".save-csv").addEventListener("click", () => saveRows(block, ["diseases"], this.found));
    for (const heading of block.querySelectorAll("th")) {
      heading.querySelector("button").addEventListener("click", () => this.sort(heading));
    }
    this.filter();
  }

  filter(wanted = this.section.dataset.code) {
    const words = plain(this.search.value).split(/\s+/).filter(Boolean).map((word) => word.replace(/^([a-z]\d\d)\.?\d+$/, "$1"));
    const fits = (name, word) => plain(name).includes(word) || folded(name).includes(folded(word));
    this.found = this.rows.filter((row) => words.every((word) => fits(row.disease, word)));
    const chosen = this.found.find((row) => row.code === wanted) ?? this.found[0];
    if (chosen) this.choose(chosen.code);
    else this.list();
  }

  sort(heading) {
    const column = heading.dataset.column;
    const before = heading.getAttribute("aria-sort");
    const isRising = before ? before === "descending" : column === "disease";
    for (const other of this.block.querySelectorAll("th")) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", isRising ? "ascending" : "descending");
    const compare = (a, b) => (a < b ? -1 : a > b ? 1 : 0) * (isRising ? 1 : -1);
    this.rows.sort((a, b) => isKnown(b[column]) - isKnown(a[column]) || compare(a[column], b[column]));
    this.filter();
  }

  list() {
    const number = (value, places) =>
      isKnown(value) ? value.toLocaleString("en", { minimumFractionDigits: places, maximumFractionDigits: places }) : "–";
    const lines = this.found.slice(0, ROWS_SHOWN).map((row) => {
      const name = element("td", { className: "text" }, element("button", { textContent: row.disease }));
      const cells = Object.entries(this.columns).map(([column, [, places]]) => element("td", {}, number(row[column], places)));
      const line = element("tr", { onclick: () => this.choose(row.code, false) }, name, ...cells);
      line.dataset.code = row.code;
      return line;
    });
    this.block.querySelector("tbody").replaceChildren(...lines);
    const count = `${number(this.found.length, 0)} of ${number(this.rows.length, 0)}`;
    this.block.querySelector("output").textContent = !lines.length ? "No disease has that name or code"
      : this.found.length > ROWS_SHOWN ? `${count}; the first ${ROWS_SHOWN} are listed` : count;
  }

  choose(code, mustList = true) {
    if (mustList) this.list();
    for (const line of this.block.querySelectorAll("tbody tr")) line.classList.toggle("chosen", line.dataset.code === code);
    if (this.section.dataset.code === code) return;
    this.section.dataset.code = code;
    const frames = this.section.querySelectorAll("figure");
    this.block.querySelector("h4").textContent = frames.length ? nameOf(code) : "";
    drawSoon(frames);
  }
}

function openDisease(from, code) {
  const table = DiseaseTable.of.get(from.closest(".cohort").querySelector(".diseases"));
  if (!table?.rows.some((row) => row.code === code)) return;
  table.search.value = code;
  table.filter(code);
  table.section.scrollIntoView();
}
