// A figure on the page: its choices, its drawing and its buttons.

// Text between dollar signs is no formula.
const PLOTLY_CONFIG = { displayModeBar: false, showTips: false, doubleClick: "reset", typesetMath: false };

// Not a figure's own width, which is 0 while it is hidden.
const drawingWidth = () => document.getElementById("findings").clientWidth;

class PageFigure {
  static of = new WeakMap();

  constructor(frame) {
    this.frame = frame;
    this.plot = frame.querySelector(".plot");
    this.chosen = {};
    PageFigure.of.set(frame, this);
    frame.querySelector(".save-svg").addEventListener("click", () => saveSvg(this.plot, this.words, this.title, this.caption));
    frame.querySelector(".save-csv").addEventListener("click", () => saveRows(frame, this.words, this.rows));
  }

  get figure() {
    return (this.parsed ??= readJson(this.frame.querySelector("script")));
  }

  get code() {
    return this.figure.follows_disease ? this.frame.closest("section").dataset.code : undefined;
  }

  get title() {
    return [this.figure.title, this.code && nameOf(this.code)].filter(Boolean).join(": ");
  }

  get caption() {
    return this.frame.querySelector("figcaption").textContent;
  }

  get words() {
    return [this.code, this.figure.name, ...Object.values(this.chosen)];
  }

  // Each choice offers what is left by those before it.
  choose(rows) {
    const controls = [];
    for (const [column, label] of Object.entries(this.figure.choices)) {
      const values = distinct(rows, column);
      if (!values.includes(this.chosen[column])) this.chosen[column] = values[0];
      const menu = element("select", { name: column, disabled: values.length < 2 }, ...values.map((value) =>
        element("option", { textContent: shortened(String(value), 110), selected: value === this.chosen[column] })));
      menu.addEventListener("change", () => {
        this.chosen[column] = values[menu.selectedIndex];
        this.draw();
        this.frame.querySelector(`select[name="${column}"]`).focus();
      });
      controls.push(element("label", {}, label, menu));
      rows = fitting(rows, { [column]: this.chosen[column] });
    }
    this.frame.querySelector(".choices").replaceChildren(...controls);
    return rows;
  }

  footer() {
    const { cohort, day } = placeOf(this.frame);
    const chosen = Object.entries(this.figure.choices).map(([column, label]) => `${label}: ${this.chosen[column]}`);
    const place = [cohort, day && `cut-off ${day}`, this.code && nameOf(this.code), ...chosen].filter(Boolean);
    // A notice's first two sentences name the model and its owner.
    const notices = distinct(this.rows, "notice").map((notice) => notice.split(/(?<=\.)\s/).slice(0, 2).join(" "));
    return [place.join(" · "), ...notices];
  }

  draw() {
    this.rows = this.choose(rowsOf(this.figure.rows, this.code));
    const drawing = new (this.figure.panels[0].layers[0].mark === "flow" ? FlowPlot : Plot)(this.figure, this.rows, drawingWidth());
    this.frame.classList.toggle("empty", drawing.isEmpty);
    if (!drawing.isEmpty) {
      const layout = drawing.layout(placeOf(this.frame).stamp, this.footer());
      // With no formulas or maps to load, Plotly has drawn by the time that it returns.
      Plotly.newPlot(this.plot, drawing.traces(), layout, PLOTLY_CONFIG);
      this.plot.on("plotly_click", ({ points: [{ customdata: code }] }) => {
        if (code && !this.figure.follows_disease) openDisease(this.frame, code);
      });
    } else {
      Plotly.purge(this.plot);
    }
    this.frame.dataset.state = "drawn";
  }
}

// One figure at a time, nearest to the window first, so that the page answers while the rest are drawn.
const waiting = new Set();
let isDrawing = false;

function drawSoon(frames) {
  for (const frame of frames) {
    frame.dataset.state = "waiting";
    waiting.add(frame);
  }
  if (!isDrawing) setTimeout(drawNext);
  isDrawing = true;
}

function draw(frame) {
  waiting.delete(frame);
  if (frame.isConnected) (PageFigure.of.get(frame) ?? new PageFigure(frame)).draw();
}

function drawNext() {
  const distance = (frame) => Math.abs(frame.getBoundingClientRect().top - innerHeight / 3);
  const [frame] = [...waiting].map((each) => [distance(each), each]).sort(([a], [b]) => a - b).map(([, each]) => each);
  isDrawing = Boolean(frame);
  if (!isDrawing) return;
  setTimeout(drawNext);
  draw(frame);
}

const drawAllNow = () => waiting.forEach(draw);
