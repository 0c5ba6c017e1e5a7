// The flow of people, as boxes from top to bottom. Those of the split stand side by side at the end.

const BOX = { width: 190, height: 48, gap: 26, middle: 215 };

class FlowPlot {
  constructor(figure, rows, room) {
    this.width = Math.min(room, 760);
    this.isEmpty = !rows.length;
    this.boxes = [];
    const [trunk, splits] = [false, true].map((is_split) => fitting(rows, { is_split }));
    let top = 0;
    for (const [place, row] of trunk.entries()) {
      const reasons = row.left_out ? row.left_out.split("\n").flatMap((reason) => wrapped(reason, this.width - BOX.middle - 24, 13)) : [];
      const gap = place ? BOX.gap + (LINE_PX + 2) * reasons.length : 0;
      this.boxes.push({ row, reasons, x: BOX.middle, from: top, top: top + gap });
      top += gap + BOX.height;
    }
    for (const [place, row] of splits.entries()) {
      const x = BOX.middle + (place - (splits.length - 1) / 2) * (BOX.width + 20);
      this.boxes.push({ row, reasons: [], x, from: top, top: top + BOX.gap });
    }
  }

  traces() {
    return this.boxes.map(({ x, from, top }) => ({
      type: "scatter", mode: "lines", line: { color: BLUE, width: 1.5 }, hoverinfo: "skip",
      x: [BOX.middle, BOX.middle, x, x], y: [from, (from + top) / 2, (from + top) / 2, top],
    }));
  }

  layout(stamp, footer) {
    const { width } = this;
    const height = this.boxes.at(-1).top + BOX.height + 2;
    const signed = signature(stamp, footer, width, 4);
    const texts = this.boxes.flatMap(({ row, reasons, x, from, top }) => [
      { x, y: top + BOX.height / 2, text: `${asText(row.stage)}<br><b>${isKnown(row.n_people) ? WHOLE.format(row.n_people) : "–"}</b>` },
      { x: x + 14, y: (from + top) / 2, xanchor: "left", align: "left", text: asLines(reasons), font: { color: FAINT } },
    ]);
    return {
      width, height: height + 26 + signed.height, margin: { t: 12, b: 14 + signed.height, l: 0, r: 0 },
      font: { family: FONT, size: 13, color: INK }, showlegend: false,
      xaxis: { visible: false, fixedrange: true, range: [0, width] },
      yaxis: { visible: false, fixedrange: true, range: [height, -1] },
      shapes: this.boxes.map(({ x, top }) => ({
        type: "rect", x0: x - BOX.width / 2, x1: x + BOX.width / 2, y0: top, y1: top + BOX.height,
        fillcolor: "#e8f0fa", line: { color: BLUE, width: 1 },
      })),
      annotations: [
        ...texts.filter(({ text }) => text).map((text) => ({ ...text, showarrow: false })),
        ...signed.annotations,
      ],
    };
  }
}
