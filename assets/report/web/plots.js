// From a figure of parts.py, and its rows, to all that Plotly needs to draw it.

const PANELS_PER_ROW = 3;
const LONGEST_LEGEND_ON_TOP = 7;
const LEGEND = { symbol: 45, text: 190, row: 19 }; // pixels, of one entry
const MARGIN = { l: 64, r: 16 };

// Whether several series stand at one category, and so must step aside for each other.
function mostAtOnePlace({ panel, series }) {
  const side = ["y", "x"].find((each) => panel[each].scale === "category");
  const places = side ? series.flatMap(({ layer, rows }) => distinct(rows, layer[side])) : [];
  return places.length > new Set(places).size ? series.length : 1;
}

// `footer` names the cohort and what was chosen, and `stamp` made-up data. Both are inside, so a saved figure has them.
function signature(stamp, footer, width, below) {
  const corner = {
    xref: "paper", yref: "paper", x: 1, y: 0, xanchor: "right", yanchor: "top", yshift: -below,
    showarrow: false, align: "right", borderpad: 3,
  };
  const stampWidth = stamp ? widthOf(stamp.toUpperCase(), 10.5, "bold") + 14 : 0;
  const lines = footer.flatMap((line) => wrapped(line, width - stampWidth - 40, 10.5));
  const place = { ...corner, xshift: -stampWidth, text: asLines(lines), font: { size: 10.5, color: FAINT } };
  const label = {
    ...corner, text: `<b>${asText(stamp.toUpperCase())}</b>`, font: { size: 10.5, color: "#8a4b00" }, bgcolor: "#fff1d6",
  };
  return { annotations: stamp ? [place, label] : [place], height: LINE_PX * lines.length };
}

class Plot {
  constructor(figure, rows, room) {
    this.figure = figure;
    this.rows = rows;
    this.panels = figure.panels.map((panel) => ({ panel, series: seriesOf(panel, rows) })).filter(({ series }) => series.length);
    if (this.isEmpty) return;
    const [first] = this.panels.map(({ panel }) => panel);
    this.names = [...new Set(this.panels.flatMap(({ series }) => series.map(({ name }) => name)))].filter(isKnown);
    this.columns = this.panels.length === 4 ? 2 : Math.min(this.panels.length, PANELS_PER_ROW);
    this.abreast = Math.max(...this.panels.map(mostAtOnePlace));
    // The categories down the left side, which all panels share, and the lines of their labels.
    this.listed = first.y.scale === "category" ? categories("y", this.panels, rows) : null;
    this.labels = this.listed?.map((value) => labelLines(value, Math.min(320, room / 3), first.layers[0].mark === "heat" ? 1 : 2));

    // A diagonal is hard to judge in a flat frame.
    const own = this.panels.length === 1 && first.has_diagonal ? Math.min(room, 620) : room;
    const widths = this.names.map((name) => widthOf(name) + LEGEND.symbol);
    const isBeside = widths.length > LONGEST_LEGEND_ON_TOP || widths.reduce((sum, width) => sum + width, 20) > own;
    this.legendWidth = isBeside ? Math.min(Math.max(...widths), LEGEND.text + LEGEND.symbol) + 20 : 0;
    this.width = Math.min(room, own + this.legendWidth);
  }

  get isEmpty() {
    return !this.panels.length;
  }

  legendLines(name) {
    return this.legendWidth ? wrapped(name, LEGEND.text) : [name];
  }

  traces() {
    const colourOf = colourScheme(this.names);
    const hidden = ["code", "notice", "kind", ...Object.keys(this.figure.choices)].filter((name) => name !== "disease");
    const inLegend = new Set();
    return this.panels.flatMap(({ panel, series }, place) => {
      const largest = extent(series.flatMap(({ layer, rows }) => rows.map((row) => row[layer.value] ?? 1)))[1];
      return series.flatMap((each) => {
        const values = (side) =>
          each.rows.map((row) => (panel[side].scale === "category" ? asText(row[each.layer[side]]) : row[each.layer[side]]));
        const shared = { xaxis: `x${suffix(place)}`, yaxis: `y${suffix(place)}`, legendgroup: String(each.name) };
        const showlegend = isKnown(each.name) && !inLegend.has(each.name);
        inLegend.add(each.name);
        const marks = {
          ...markTrace(each, panel, colourOf(each.name), largest), ...shared, x: values("x"), y: values("y"),
          name: asLines(this.legendLines(String(each.name))), showlegend,
          offsetgroup: this.abreast > 1 ? String(each.name) : undefined, customdata: each.rows.map((row) => row.code),
          hoverinfo: "text", hovertext: each.rows.map((row) => hoverText(row, hidden)),
        };
        return hasBand(each.layer) ? [{ ...bandTrace(each, colourOf(each.name)), ...shared }, marks] : [marks];
      });
    });
  }

  layout(stamp, footer) {
    const { panels, names, columns, listed, labels, width, legendWidth } = this;
    const rows = Math.ceil(panels.length / columns);
    const left = listed ? Math.max(MARGIN.l, ...labels.flat().map((line) => widthOf(line) + 16)) : MARGIN.l;
    const across = width - left - MARGIN.r - legendWidth;
    const gap = listed ? 30 : 76;
    const panelWidth = (across - gap * (columns - 1)) / columns;
    const frames = panels.map(({ panel }) => {
      const values = panel.x.scale === "category" && categories("x", [{ panel }], this.rows);
      // A day has its year on a second line.
      const ticks = values ? bottomTicks(values, panelWidth) : { height: LINE_PX * (panel.x.scale === "date" ? 2 : 1) };
      return {
        width: panelWidth, title: wrapped(panel.title, panelWidth - 6, 12, "bold"),
        xTitle: wrapped(panel.x.title, panelWidth + 16, 12.5), values, ticks,
      };
    });
    const mostLines = (texts) => Math.max(...texts.map((lines) => lines.length));
    const above = Math.max(...frames.map(({ title }) => title.length && 7 + 16 * title.length));
    const below = 23 + Math.max(...frames.map(({ ticks, xTitle }) => ticks.height + 16 * xTitle.length));

    const rowHeight = listed && Math.max(13 + 6.5 * this.abreast, LINE_PX * mostLines(labels) + 4);
    const ofLegend = legendWidth && names.reduce((sum, name) => sum + 4 + (LEGEND.row - 3) * this.legendLines(name).length, 14);
    const ofPanels = listed ? listed.length * rowHeight + 10 : this.figure.height - 70;
    const inner = Math.max(ofPanels * rows + (above + below + 8) * (rows - 1), ofLegend);
    const signed = signature(stamp, footer, width - legendWidth, below);
    const [t, b] = [(names.length && !legendWidth ? 34 : 12) + above, below + 10 + signed.height];
    const grouping = this.abreast > 1 ? "group" : null;
    const layout = {
      width, height: inner + t + b, margin: { t, b, l: left, r: MARGIN.r + legendWidth },
      font: { family: FONT, size: 12, color: INK }, hovermode: "closest",
      hoverlabel: { bgcolor: "#ffffff", bordercolor: GREY, font: { color: INK }, align: "left" },
      // Plotly takes a gap as a share of the step from one panel to the next.
      grid: {
        rows, columns, pattern: "independent", xgap: gap / (panelWidth + gap),
        ygap: (above + below + 8) / (ofPanels + above + below + 8),
      },
      showlegend: names.length > 0, shapes: [], annotations: signed.annotations,
      legend: {
        y: 1, yanchor: "top", itemsizing: "constant", tracegroupgap: 0,
        ...(legendWidth ? {} : { orientation: "h", xref: "container", yref: "container", x: 0 }),
      },
      barmode: grouping ?? "stack", boxmode: grouping ?? "overlay", scattermode: grouping ?? "overlay",
      scattergap: listed ? 0.3 : 0.5, boxgap: 0.25, boxgroupgap: 0.1,
    };
    panels.forEach((each, place) => this.addPanel(layout, each, place, frames[place]));
    return layout;
  }

  addPanel(layout, { panel, series }, place, { width, title, xTitle, values, ticks }) {
    const number = suffix(place);
    const along = { x: valuesAlong("x", series, panel), y: this.listed ?? valuesAlong("y", series, panel) };
    if (this.figure.shares_y) along.y = this.panels.flatMap((each) => valuesAlong("y", each.series, each.panel));
    if (panel.has_diagonal) along.x = along.y = [...along.x, ...along.y];
    if (values) along.x = values;
    const xaxis = (layout[`xaxis${number}`] = axisLayout(panel.x, xTitle, along.x, Math.min(10, width / 42)));
    const yaxis = (layout[`yaxis${number}`] = axisLayout(panel.y, [panel.y.title], along.y, 7));
    if (this.listed) {
      const range = [this.listed.length - 0.5, -0.5];
      Object.assign(yaxis, { range, ticktext: this.labels.map(asLines), showticklabels: place % this.columns === 0 });
    }
    if (values) {
      const range = [-0.5, values.length - 0.5];
      Object.assign(xaxis, { range, ticktext: ticks.labels.map(asLines), tickangle: ticks.tickangle, showgrid: false });
    }
    const { mark } = panel.layers[0];
    if (mark === "heat") [layout.plot_bgcolor, yaxis.showgrid] = ["#e4e8ec", false];
    if (mark === "bars" && layout.barmode === "stack") delete yaxis.range;
    layout.shapes.push(...guides(panel, `x${number}`, `y${number}`, xaxis));
    if (!title.length) return;
    layout.annotations.push({
      text: `<b>${asLines(title)}</b>`, showarrow: false, align: "left",
      xref: `x${number} domain`, yref: `y${number} domain`, x: 0, y: 1, xanchor: "left", yanchor: "bottom", yshift: 3,
    });
  }
}

// Plotly's axes are x, x2, x3.
const suffix = (place) => (place ? place + 1 : "");
