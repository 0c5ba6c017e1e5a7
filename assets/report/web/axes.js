// The axes of a panel as Plotly's layout: their ranges, ticks and dashed lines.

const DASHED = { color: FAINT, width: 1, dash: "dash" };

// A category's label in at most `most` lines. A pair has one for each of its two parts.
function labelLines(value, room, most) {
  const parts = String(value).split(/ (?=→ )/);
  return parts.flatMap((part) => {
    const [lines, kept] = [wrapped(part, room), parts.length > 1 ? 1 : most];
    return lines.length > kept ? [...lines.slice(0, kept - 1), `${lines[kept - 1]}…`] : lines;
  });
}

// The labels of the categories under a panel: level where each word fits its place, and otherwise upright.
function bottomTicks(values, width) {
  const room = width / values.length - 6;
  if (values.every((value) => String(value).split(" ").every((word) => widthOf(word) <= room))) {
    const labels = values.map((value) => wrapped(value, room));
    return { tickangle: 0, labels, height: LINE_PX * Math.max(...labels.map((lines) => lines.length)) };
  }
  const labels = values.map((value) => labelLines(value, 160, 1));
  return { tickangle: -90, labels, height: Math.max(...labels.flat().map((line) => widthOf(line))) };
}

// The values along one side of a panel, with the ends of their intervals.
function valuesAlong(side, series, panel) {
  const hasIntervals = side === (panel.y.scale === "category" ? "x" : "y");
  const columns = ({ layer }) => [layer[side], ...((hasIntervals && layer.interval) || [])];
  const values = series.flatMap((each) => columns(each).flatMap((column) => each.rows.map((row) => row[column])));
  return values.filter((value) => isKnown(value) && (panel[side].scale !== "log" || value > 0));
}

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
  return format ? { tickvals } : { tickvals, ticktext: tickvals.map(tickvals[0] < 0.0001 ? (t) => (t < 1 ? asPower(t) : spelled(t)) : spelled) };
}

function axisLayout(axis, title, values, room) {
  const layout = {
    title: { text: asLines(title), standoff: 8, font: { size: 12.5 } }, tickformat: axis.format, automargin: true,
    gridcolor: "#edf0f3", linecolor: "#c2c9d1", showline: true, ticklabelstandoff: 4, zeroline: false, fixedrange: axis.scale === "category",
  };
  if (axis.scale === "hidden") return { visible: false };
  if (axis.scale === "date") return { ...layout, type: "date", tickangle: 0, nticks: Math.max(3, Math.floor(room / 1.7)) };
  if (axis.scale === "category") {
    const tickvals = values.map(asText);
    return { ...layout, type: "category", categoryarray: tickvals, tickvals };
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
