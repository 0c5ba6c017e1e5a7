// The series of a panel as Plotly's traces.

const INK = "#1f2933";
const FAINT = "#66727f";
const [BLUE, ORANGE, GREEN, PINK, GREY] = ["#1f66b3", "#d9730d", "#12856b", "#b5458f", "#98a2ad"];
const PALETTE = [
  BLUE, ORANGE, GREEN, PINK, "#7a5cc7", "#c9a400", "#3fb0d9", "#c23b3b", "#7fb241", "#8a5a2b", "#f08fb0",
  "#14365c", "#5fd0b0", "#ffb066", "#5c6b1f", "#b7a6ea", "#7a1f3d", "#9cc3e8", "#d6cf7a", "#55606b",
];
// A model or a sex has the same colour in every figure.
const COLOURS = new Map(Object.entries({
  "Delphi": BLUE, "Age and sex": ORANGE, "Comparator": GREEN, "Cox model": GREEN, "Delphi, borrowed": "#7a5cc7",
  "female": PINK, "male": GREEN, "Death": "#000000",
  "Central": BLUE, "Federated": GREEN, "Local": ORANGE, "Repeat the last visit": "#66727f", "Commonest groups": "#c2c9d1",
  "Acting on everyone": GREY, "Matched controls": GREY, "After the event": INK, "None": GREY,
  "Observed": INK, "Generated": BLUE,
  "Lowest 50% of risks": "#3fb0d9", "Next 30%": BLUE, "Next 10%": ORANGE, "Highest 10%": "#b3261e",
}));
const YARDSTICKS = ["Age and sex", "Acting on everyone"];
const MOST_BOX_POINTS = 1500;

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
      title: { text: "Rate ratio" }, thickness: 12, lenmode: "pixels", len: 170, outlinewidth: 0,
      tickvals: ticks, ticktext: ticks.map((power) => spelled(2 ** power)),
    },
  };
}

// The largest of each series is named, so that a saved figure can be read without pointing.
function bubbles({ layer, rows }, colour, largest) {
  const values = rows.map((row) => row[layer.value] ?? 0);
  const named = values.indexOf(extent(values)[1]);
  return {
    type: "scatter", mode: "markers+text", text: rows.map((row, place) => (place === named ? asText(row.code) : "")),
    textposition: "top center", textfont: { size: 11 },
    marker: { color: colour, size: values.map((value) => 5 + 18 * Math.sqrt(value / largest)), opacity: 0.75, line: { width: 0 } },
  };
}

const hasBand = (layer) => layer.mark === "line" && layer.interval;

function bandTrace({ layer, rows }, colour) {
  const known = rows.filter((row) => layer.interval.every((end) => isKnown(row[end])));
  const outline = [...known.map((row) => [row, layer.interval[0]]), ...known.map((row) => [row, layer.interval[1]]).reverse()];
  return {
    type: "scatter", mode: "none", fill: "toself", fillcolor: `${colour}24`, hoverinfo: "skip", showlegend: false,
    x: outline.map(([row]) => row[layer.x]), y: outline.map(([row, end]) => row[end]),
  };
}

function markTrace(series, panel, colour, largest) {
  const { layer, rows } = series;
  if (layer.mark === "heat") return heatTrace(series);
  const isSideways = panel.y.scale === "category";
  const trace = { orientation: isSideways ? "h" : "v", marker: { color: colour } };
  if (layer.interval && !hasBand(layer)) {
    const along = isSideways ? "x" : "y";
    const [below, above] = layer.interval.map((end) =>
      rows.map((row) => (isKnown(row[end]) ? Math.abs(row[end] - row[layer[along]]) : null)));
    trace[`error_${along}`] = {
      array: above, arrayminus: below, symmetric: false, thickness: 1.2, width: 0,
      color: layer.mark === "bars" ? INK : colour,
    };
  }
  if (layer.mark === "bars") return { ...trace, type: "bar" };
  if (layer.mark === "box") {
    return {
      ...trace, type: "box", boxpoints: rows.length > MOST_BOX_POINTS ? "outliers" : "all",
      pointpos: 0, jitter: 0.5, hoveron: "points", whiskerwidth: 0,
      marker: { color: colour, size: 4, opacity: 0.6 }, line: { color: colour, width: 1.2 }, fillcolor: `${colour}22`,
    };
  }
  const isCloud = layer.mark === "points" && !layer.interval && !isSideways;
  if (layer.value) return { ...trace, ...bubbles(series, colour, largest) };
  const size = isCloud ? 6 : 7;
  const mode = { "points": "markers", "line": "lines", "line+points": "lines+markers" }[layer.mark];
  // A yardstick is dotted, so that a model's line shows through where the two agree.
  const line = { color: colour, width: 2, dash: YARDSTICKS.includes(series.name) ? "dot" : "solid" };
  const marker = { color: colour, size, opacity: isCloud ? 0.72 : 1, line: { width: 0 } };
  return { ...trace, type: "scatter", mode, line, marker };
}
