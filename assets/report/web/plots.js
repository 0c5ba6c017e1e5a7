// From a figure of parts.py, and its rows, to all that Plotly needs to draw it.

const FONT = "Helvetica, Arial, sans-serif";
const LINE_PX = 15;
const PANELS_PER_ROW = 3;
const LONGEST_LEGEND_ON_TOP = 7;

// Whether several series stand at one category, and so must step aside for each other.
function mostAtOnePlace({ panel, series }) {
  const side = ["y", "x"].find((each) => panel[each].scale === "category");
  const places = side ? series.flatMap(({ layer, rows }) => distinct(rows, layer[side])) : [];
  return places.length > new Set(places).size ? series.length : 1;
}

function wrapped(text, most) {
  const lines = [];
  for (const word of text.split(" ")) {
    if (lines.length && lines.at(-1).length + word.length < most) lines.push(`${lines.pop()} ${word}`);
    else lines.push(shortened(word, most));
  }
  return lines;
}

// `footer` names the cohort and what was chosen, and `stamp` made-up data. Both are inside, so a saved figure has them.
function signature(stamp, footer, width) {
  const corner = {
    xref: "paper", yref: "paper", x: 1, y: 0, xanchor: "right", yanchor: "top", yshift: -54,
    showarrow: false, align: "right", borderpad: 3,
  };
  const stampWidth = stamp ? 7.2 * stamp.length + 12 : 0;
  const lines = footer.flatMap((line) => wrapped(line, Math.floor((width - stampWidth - 30) / 5.4)));
  const place = { ...corner, xshift: -stampWidth, text: lines.map(asText).join("<br>"), font: { size: 10.5, color: FAINT } };
  const label = {
    ...corner, text: `<b>${asText(stamp.toUpperCase())}</b>`, font: { size: 10.5, color: "#8a4b00" }, bgcolor: "#fff1d6",
  };
  return { annotations: stamp ? [place, label] : [place], height: LINE_PX * lines.length };
}

class Plot {
  constructor(figure, rows) {
    this.figure = figure;
    this.rows = rows;
    this.panels = figure.panels.map((panel) => ({ panel, series: seriesOf(panel, rows) })).filter(({ series }) => series.length);
    this.names = [...new Set(this.panels.flatMap(({ series }) => series.map(({ name }) => name)))];
    this.columns = Math.min(this.panels.length, PANELS_PER_ROW);
    this.abreast = Math.max(...this.panels.map(mostAtOnePlace));
    // The categories down the left side, which all panels share.
    this.listed = this.panels[0]?.panel.y.scale === "category" ? categories("y", this.panels, rows) : null;
  }

  get isEmpty() {
    return !this.panels.length;
  }

  traces() {
    const colourOf = colourScheme(this.names);
    const hidden = ["code", "notice", "kind", ...Object.keys(this.figure.choices)].filter((name) => name !== "disease");
    const inLegend = new Set();
    return this.panels.flatMap(({ panel, series }, place) => {
      const largest = extent(series.flatMap(({ layer, rows }) => rows.map((row) => row[layer.value] ?? 1)))[1];
      return series.map((each) => {
        const values = (side) =>
          each.rows.map((row) => (panel[side].scale === "category" ? asText(row[each.layer[side]]) : row[each.layer[side]]));
        const showlegend = isKnown(each.name) && !inLegend.has(each.name);
        inLegend.add(each.name);
        return {
          ...markTrace(each, panel, colourOf(each.name), largest), x: values("x"), y: values("y"),
          xaxis: `x${suffix(place)}`, yaxis: `y${suffix(place)}`,
          name: asText(shortened(String(each.name), 40)), legendgroup: String(each.name), showlegend,
          offsetgroup: this.abreast > 1 ? String(each.name) : undefined, customdata: each.rows.map((row) => row.code),
          hoverinfo: "text", hovertext: each.rows.map((row) => hoverText(row, hidden)),
        };
      });
    });
  }

  layout(stamp, footer, room) {
    const { panels, names, columns, listed } = this;
    const isLegendBeside = names.length > LONGEST_LEGEND_ON_TOP;
    // A diagonal is hard to judge in a flat frame.
    const width = panels.length === 1 && panels[0].panel.has_diagonal ? Math.min(room, isLegendBeside ? 800 : 620) : room;
    const signed = signature(stamp, footer, width - (isLegendBeside ? 170 : 0));
    const rows = Math.ceil(panels.length / columns);
    const t = (names.length > 1 && !isLegendBeside ? 34 : 12) + (panels.some(({ panel }) => panel.title) ? 22 : 0);
    const b = 64 + signed.height;
    const inner = listed ? listed.length * (13 + 6.5 * this.abreast) + 10 : this.figure.height * rows - 70;
    const grouping = this.abreast > 1 ? "group" : null;
    const layout = {
      width, height: inner + t + b, margin: { t, b, l: 64, r: 16 },
      font: { family: FONT, size: 12, color: INK }, hovermode: "closest",
      hoverlabel: { bgcolor: "#ffffff", bordercolor: GREY, font: { color: INK }, align: "left" },
      grid: { rows, columns, pattern: "independent", xgap: listed ? 0.08 : 0.12 + 0.05 * columns, ygap: 0.4 },
      showlegend: names.length > 1, shapes: [], annotations: signed.annotations,
      legend: {
        y: 1, yanchor: "top", itemsizing: "constant", tracegroupgap: 0,
        ...(isLegendBeside ? {} : { orientation: "h", xref: "container", yref: "container", x: 0 }),
      },
      barmode: grouping ?? "stack", boxmode: grouping ?? "overlay", scattermode: grouping ?? "overlay",
      scattergap: listed ? 0.3 : 0.5, boxgap: 0.25, boxgroupgap: 0.1,
    };
    panels.forEach((each, place) => this.addPanel(layout, each, suffix(place)));
    return layout;
  }

  addPanel(layout, { panel, series }, number) {
    const along = { x: valuesAlong("x", series, panel), y: this.listed ?? valuesAlong("y", series, panel) };
    if (this.figure.shares_y) along.y = this.panels.flatMap((each) => valuesAlong("y", each.series, each.panel));
    if (panel.has_diagonal) along.x = along.y = [...along.x, ...along.y];
    if (panel.x.scale === "category") along.x = categories("x", [{ panel }], this.rows);
    const xaxis = (layout[`xaxis${number}`] = axisLayout(panel.x, along.x, this.columns > 1 ? 6 : 10));
    const yaxis = (layout[`yaxis${number}`] = axisLayout(panel.y, along.y, 7));
    if (this.listed) Object.assign(yaxis, { range: [this.listed.length - 0.5, -0.5], showticklabels: !number });
    if (panel.x.scale === "category") Object.assign(xaxis, { showgrid: false, range: [-0.5, along.x.length - 0.5] });
    const { mark } = panel.layers[0];
    if (mark === "heat") [layout.plot_bgcolor, yaxis.showgrid] = ["#e4e8ec", false];
    if (mark === "bars" && layout.barmode === "stack") delete yaxis.range;
    layout.shapes.push(...guides(panel, `x${number}`, `y${number}`, xaxis));
    layout.annotations.push({
      text: `<b>${asText(shortened(panel.title, Math.floor(layout.width / this.columns / 8.5)))}</b>`, showarrow: false,
      xref: `x${number} domain`, yref: `y${number} domain`, x: 0, y: 1, xanchor: "left", yanchor: "bottom", yshift: 3,
    });
  }
}

// Plotly's axes are x, x2, x3.
const suffix = (place) => (place ? place + 1 : "");
