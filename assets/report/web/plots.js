// From a figure of parts.py, and its rows, to Plotly's traces and layout.

const INK = "#1f2933";
const FAINT = "#66727f";
const [BLUE, ORANGE, GREEN, PINK, GREY] = ["#1f66b3", "#d9730d", "#12856b", "#b5458f", "#98a2ad"];
const PALETTE = [
  BLUE, ORANGE, GREEN, PINK, "#7a5cc7", "#c9a400", "#3fb0d9", "#c23b3b", "#7fb241", "#8a5a2b", "#f08fb0",
  "#14365c", "#5fd0b0", "#ffb066", "#5c6b1f", "#b7a6ea", "#7a1f3d", "#9cc3e8", "#d6cf7a", "#55606b",
];
// A model or a sex has the same colour in every figure.
const COLOURS = new Map(Object.entries({
  "Delphi": BLUE, "Age and sex": ORANGE, "Comparator": GREEN, "female": PINK, "male": GREEN, "Death": "#000000",
  "Central": BLUE, "Federated": GREEN, "Local": ORANGE, "Repeat the last visit": "#66727f", "Commonest groups": "#c2c9d1",
  "Acting on everyone": GREY, "Matched controls": GREY, "After the event": INK, "None": GREY,
  "Observed": INK, "Generated": BLUE,
}));
const YARDSTICKS = ["Age and sex", "Acting on everyone"];
const DASHED = { color: FAINT, width: 1, dash: "dash" };
const MOST_BOX_POINTS = 1500;
const LINE_PX = 15;
const PANELS_PER_ROW = 3;

// Plotly reads tags and entities in any text.
const asText = (value) => String(value).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1).trimEnd()}…` : text);

function axisLabel(value) {
  const parts = String(value).split(" → ");
  return asText(parts.map((part) => shortened(part, parts.length > 1 ? 32 : 48)).join(" → "));
}

function hoverText(row, hidden) {
  const lines = Object.entries(row).filter(([name, value]) => isKnown(value) && !hidden.includes(name));
  const words = (name) => name.replace(/^n_/, "").replaceAll("_", " ").replace(/\bauc\b/, "AUC");
  const line = ([name, value]) =>
    name === "disease" ? `<b>${asText(value)}</b>` : `${words(name)}: ${asText(name === "year" ? value : spelled(value))}`;
  return lines.map(line).join("<br>");
}

function isDrawable(row, layer, panel) {
  return ["x", "y"].every((side) => isKnown(row[layer[side]]) && (panel[side].scale !== "log" || row[layer[side]] > 0));
}

function seriesOf(panel, rows) {
  return panel.layers.flatMap((layer) => {
    const own = fitting(rows, panel.where).filter((row) => isDrawable(row, layer, panel));
    const names = layer.by ? distinct(own, layer.by) : own.length ? [layer.name] : [];
    return names.map((name) => ({ layer, name, rows: layer.by ? fitting(own, { [layer.by]: name }) : own }));
  });
}

function colourScheme(names) {
  const fixed = (name) => COLOURS.get(String(name).replace(/^Delphi, seed \d+$/, "Delphi"));
  const free = PALETTE.filter((colour) => !names.some((name) => fixed(name) === colour));
  const others = names.filter((name) => !fixed(name));
  return (name) => fixed(name) ?? free[others.indexOf(name) % free.length];
}

function heatTrace({ layer, rows }) {
  const most = Math.max(1, ...rows.map((row) => Math.abs(Math.log2(row[layer.value]))));
  const ticks = [-8, -6, -4, -3, -2, -1, 0, 1, 2, 3, 4, 6, 8].filter((power) => Math.abs(power) <= most);
  return {
    type: "heatmap", z: rows.map((row) => Math.log2(row[layer.value])), zmin: -most, zmax: most, xgap: 1, ygap: 1,
    colorscale: [[0, BLUE], [0.5, "#ffffff"], [1, "#b3261e"]], hoverongaps: false,
    colorbar: {
      title: { text: "Rate ratio" }, thickness: 12, len: 0.5, outlinewidth: 0,
      tickvals: ticks, ticktext: ticks.map((power) => spelled(2 ** power)),
    },
  };
}

function markTrace(series, panel, colour, largest) {
  const { layer, rows } = series;
  if (layer.mark === "heat") return heatTrace(series);
  const isSideways = panel.y.scale === "category";
  const trace = { orientation: isSideways ? "h" : "v", marker: { color: colour } };
  if (layer.interval) {
    const along = isSideways ? "x" : "y";
    const [below, above] = layer.interval.map((end) =>
      rows.map((row) => (isKnown(row[end]) ? Math.abs(row[end] - row[layer[along]]) : null)));
    trace[`error_${along}`] = {
      array: above, arrayminus: below, symmetric: false, thickness: 1.2, width: 0,
      color: layer.mark === "bars" ? INK : colour,
    };
  }
  if (layer.mark === "bars") return { ...trace, type: "bar", textposition: "none" };
  if (layer.mark === "box") {
    return {
      ...trace, type: "box", boxpoints: rows.length > MOST_BOX_POINTS ? "outliers" : "all",
      pointpos: 0, jitter: 0.5, hoveron: "points", whiskerwidth: 0,
      marker: { color: colour, size: 4, opacity: 0.6 }, line: { color: colour, width: 1.2 }, fillcolor: `${colour}22`,
    };
  }
  const isCloud = layer.mark === "points" && !layer.interval && !isSideways;
  const size = layer.value ? rows.map((row) => 6 + 18 * Math.sqrt((row[layer.value] ?? 0) / largest)) : isCloud ? 6 : 7;
  const mode = { "points": "markers", "line": "lines", "line+points": "lines+markers" }[layer.mark];
  // A yardstick is dotted, so that a model's line shows through where the two agree.
  const line = { color: colour, width: 2, dash: YARDSTICKS.includes(series.name) ? "dot" : "solid" };
  const marker = { color: colour, size, opacity: isCloud ? 0.72 : 1, line: { width: 0 } };
  return { ...trace, type: "scatter", mode, line, marker };
}

// The values along one side of a panel, with the ends of their intervals.
function valuesAlong(side, series, panel) {
  const hasIntervals = side === (panel.y.scale === "category" ? "x" : "y");
  const columns = ({ layer }) => [layer[side], ...((hasIntervals && layer.interval) || [])];
  const values = series.flatMap((each) => columns(each).flatMap((column) => each.rows.map((row) => row[column])));
  return values.filter((value) => isKnown(value) && (panel[side].scale !== "log" || value > 0));
}

const extent = (values) => values.reduce(([a, b], value) => [Math.min(a, value), Math.max(b, value)], [Infinity, -Infinity]);

function paddedRange(axis, values) {
  const anchors = [axis.guide, axis.from_zero ? 0 : null].filter(isKnown);
  let [low, high] = extent([...values, ...anchors].map(axis.scale === "log" ? Math.log10 : Number));
  if (axis.from_zero && high > 0) low = isKnown(axis.guide) ? Math.max(low, -0.15 * high) : 0;
  const margin = (high - low) * 0.06 || Math.abs(high) * 0.1 || 0.1;
  return [axis.from_zero && !isKnown(axis.guide) ? low : low - margin, high + margin];
}

function logTicks([low, high], format, room) {
  const within = (steps) => {
    const ticks = [];
    for (let power = Math.floor(low); power <= high; power++) ticks.push(...steps.map((step) => Number(`${step}e${power}`)));
    return ticks.filter((tick) => Math.log10(tick) >= low && Math.log10(tick) <= high);
  };
  const spacings = high - low > 3 ? [] : [[1, 1.2, 1.5, 2, 3, 4, 6, 8], [1, 2, 5], [1, 3]];
  const tickvals = spacings.map(within).find((ticks) => ticks.length <= room) ?? within([1]);
  if (tickvals.length < 2) return {};
  const asPower = (tick) => tick.toExponential().replace(/e-(\d+)/, "×10<sup>−$1</sup>").replace(/^1×/, "");
  return format ? { tickvals } : { tickvals, ticktext: tickvals.map(tickvals[0] < 0.001 ? (t) => (t < 1 ? asPower(t) : spelled(t)) : spelled) };
}

function axisLayout(axis, values, room) {
  const layout = {
    title: { text: asText(axis.title), standoff: 8, font: { size: 12.5 } }, tickformat: axis.format, automargin: true,
    gridcolor: "#edf0f3", linecolor: "#c2c9d1", showline: true, ticklabelstandoff: 4, zeroline: false, fixedrange: axis.scale === "category",
  };
  if (axis.scale === "hidden") return { visible: false };
  if (axis.scale === "date") return { ...layout, type: "date", nticks: 5 };
  if (axis.scale === "category") {
    // By place, so that two long names that are cut alike stay apart.
    const tickvals = values.map((_, place) => place);
    return { ...layout, type: "category", categoryarray: values.map(asText), tickvals, ticktext: values.map(axisLabel) };
  }
  const range = paddedRange(axis, values);
  return { ...layout, type: axis.scale, range, ...(axis.scale === "log" ? logTicks(range, axis.format, room) : {}) };
}

function categories(side, panels, rows) {
  const values = panels.flatMap(({ panel }) =>
    panel.layers.flatMap((layer) => distinct(fitting(rows, panel.where), layer[side])));
  const found = [...new Set(values)];
  const isUnordered = panels[0].panel.layers[0].mark === "heat" || found.every((value) => /^\d/.test(value));
  return isUnordered ? found.sort((a, b) => String(a).localeCompare(String(b), "en", { numeric: parseFloat(a) >= 0 })) : found;
}

// Whether several series stand at one category, and so must step aside for each other.
function mostAtOnePlace({ panel, series }) {
  const side = ["y", "x"].find((each) => panel[each].scale === "category");
  const places = side ? series.flatMap(({ layer, rows }) => distinct(rows, layer[side])) : [];
  return places.length > new Set(places).size ? series.length : 1;
}

function guides(panel, x, y, layout) {
  const lines = [];
  if (isKnown(panel.x.guide)) lines.push({ xref: x, x0: panel.x.guide, x1: panel.x.guide, yref: `${y} domain`, y0: 0, y1: 1 });
  if (isKnown(panel.y.guide)) lines.push({ yref: y, y0: panel.y.guide, y1: panel.y.guide, xref: `${x} domain`, x0: 0, x1: 1 });
  if (panel.has_diagonal) {
    const [from, to] = layout.range.map((end) => (panel.x.scale === "log" ? 10 ** end : end));
    lines.push({ xref: x, yref: y, x0: from, y0: from, x1: to, y1: to });
  }
  return lines.map((line) => ({ ...line, type: "line", line: DASHED, layer: "below" }));
}

// `footer` names the cohort and what was chosen, and `stamp` made-up data. Both are inside, so a saved figure keeps them.
function plotOf(figure, rows, { stamp, footer, width }) {
  const panels = figure.panels.map((panel) => ({ panel, series: seriesOf(panel, rows) })).filter(({ series }) => series.length);
  if (!panels.length) return null;
  const names = [...new Set(panels.flatMap(({ series }) => series.map(({ name }) => name)))];
  const colourOf = colourScheme(names);
  const columns = Math.min(panels.length, PANELS_PER_ROW);
  const gridRows = Math.ceil(panels.length / columns);
  const isList = panels[0].panel.y.scale === "category";
  const listed = isList ? categories("y", panels, rows) : [];
  const abreast = Math.max(...panels.map(mostAtOnePlace));
  const hidden = ["code", "notice", "kind", ...Object.keys(figure.choices)].filter((name) => name !== "disease");
  const isLegendBeside = names.length > 7;
  const hasTitles = panels.some(({ panel }) => panel.title);
  const top = 34 + (hasTitles ? 22 : 0);
  const bottom = 58 + LINE_PX * footer.length;
  const inner = isList ? listed.length * (13 + 8 * abreast) + 10 : figure.height * gridRows - 70;
  // A diagonal is hard to judge in a flat frame.
  if (panels.length === 1 && panels[0].panel.has_diagonal) width = Math.min(width, isLegendBeside ? 800 : 620);
  const layout = {
    width, height: inner + top + bottom, margin: { t: top, b: bottom, l: 64, r: 16 },
    font: { family: "Helvetica, Arial, sans-serif", size: 12, color: INK }, hovermode: "closest", dragmode: "zoom",
    hoverlabel: { bgcolor: "#ffffff", bordercolor: GREY, font: { color: INK }, align: "left" },
    grid: { rows: gridRows, columns, pattern: "independent", xgap: isList ? 0.08 : 0.12 + 0.05 * columns, ygap: 0.4 },
    showlegend: names.length > 1, shapes: [], annotations: [],
    legend: isLegendBeside
      ? { y: 1, yanchor: "top", itemsizing: "constant", tracegroupgap: 0 }
      : { orientation: "h", xref: "container", yref: "container", x: 0, y: 1, yanchor: "top", itemsizing: "constant" },
    barmode: abreast > 1 ? "group" : "stack", boxmode: abreast > 1 ? "group" : "overlay",
    scattermode: abreast > 1 ? "group" : "overlay", scattergap: isList ? 0.3 : 0.5, boxgap: 0.25, boxgroupgap: 0.1,
  };
  if (panels[0].panel.layers[0].mark === "heat") layout.plot_bgcolor = "#e4e8ec";
  const traces = [];
  const inLegend = new Set();
  panels.forEach(({ panel, series }, place) => {
    const number = place ? place + 1 : "";
    const [x, y] = [`x${number}`, `y${number}`];
    const along = { x: valuesAlong("x", series, panel), y: valuesAlong("y", series, panel) };
    if (figure.shares_y) along.y = panels.flatMap((each) => valuesAlong("y", each.series, each.panel));
    if (panel.has_diagonal) along.x = along.y = [...along.x, ...along.y];
    if (panel.x.scale === "category") along.x = categories("x", [{ panel }], rows);
    const xaxis = (layout[`xaxis${number}`] = axisLayout(panel.x, along.x, columns > 1 ? 6 : 10));
    const yaxis = (layout[`yaxis${number}`] = axisLayout(panel.y, isList ? listed : along.y, 7));
    if (isList) Object.assign(yaxis, { range: [listed.length - 0.5, -0.5], showticklabels: !place, ticklabelstandoff: 6 });
    if (panel.x.scale === "category") Object.assign(xaxis, { showgrid: false, range: [-0.5, along.x.length - 0.5] });
    if (layout.plot_bgcolor) yaxis.showgrid = false;
    if (layout.barmode === "stack" && panel.layers[0].mark === "bars") delete yaxis.range;
    layout.shapes.push(...guides(panel, x, y, xaxis));
    layout.annotations.push({
      text: `<b>${asText(shortened(panel.title, Math.floor(width / columns / 8.5)))}</b>`, showarrow: false,
      xref: `${x} domain`, yref: `${y} domain`, x: 0, y: 1, xanchor: "left", yanchor: "bottom", yshift: 3,
    });
    const largest = extent(series.flatMap(({ layer, rows: own }) => own.map((row) => row[layer.value] ?? 1)))[1];
    for (const each of series) {
      const values = (side) =>
        each.rows.map((row) => row[each.layer[side]]).map((value) => (panel[side].scale === "category" ? asText(value) : value));
      traces.push({
        ...markTrace(each, panel, colourOf(each.name), largest), x: values("x"), y: values("y"), xaxis: x, yaxis: y,
        name: asText(shortened(String(each.name), 40)), legendgroup: String(each.name), showlegend: isKnown(each.name) && !inLegend.has(each.name),
        offsetgroup: abreast > 1 ? String(each.name) : undefined, hoverinfo: "text", customdata: each.rows.map((row) => row.code),
        text: each.rows.map((row) => hoverText(row, hidden)),
      });
      inLegend.add(each.name);
    }
  });
  const corner = { xref: "paper", yref: "paper", x: 1, xanchor: "right", showarrow: false, align: "right" };
  layout.annotations.push({
    ...corner, y: 0, yanchor: "top", yshift: -54, font: { size: 10.5, color: FAINT },
    text: footer.map((line) => asText(shortened(line, Math.floor(width / 5.6)))).join("<br>"),
  });
  if (stamp) {
    layout.annotations.push({
      ...corner, y: 1, yanchor: "top", yshift: top - 5, text: `<b>${asText(stamp.toUpperCase())}</b>`,
      font: { size: 10.5, color: "#8a4b00" }, bgcolor: "#fff1d6", borderpad: 3,
    });
  }
  return { traces, layout };
}
