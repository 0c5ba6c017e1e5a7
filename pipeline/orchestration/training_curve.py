"""The training curve as a picture for the UI, which shows images in Markdown."""

from base64 import b64encode
from math import isfinite
from pathlib import Path

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 560, 280, 70, 540, 40, 240
_LINES = {"train_loss": ("Train loss", "#0072b2"), "tuning_loss": ("Tuning loss", "#d55e00")}


def curve_markdown(table: Path) -> str | None:
    """None if no loss was recorded."""
    import pyarrow.parquet as pq

    with table.open("rb") as file:
        rows = sorted(pq.read_table(file).to_pylist(), key=lambda row: row["step"])
    lines = {
        column: [(row["step"], row[column]) for row in rows if row[column] is not None and isfinite(row[column])]
        for column in _LINES
    }
    losses = [loss for line in lines.values() for _, loss in line]
    if not losses:
        return None
    low, high, last = min(losses), max(losses), rows[-1]["step"]

    def x(step: int) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * step / (last or 1), 1)

    def y(loss: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (loss - low) / (high - low or 1), 1)

    def text(at_x: float, at_y: float, words: str, anchor: str = "middle", colour: str = "#222") -> str:
        return f'<text x="{at_x}" y="{at_y}" text-anchor="{anchor}" fill="{colour}">{words}</text>'

    parts = [
        '<rect width="100%" height="100%" fill="white"/>',
        f'<path d="M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}" fill="none" stroke="#888"/>',
        *(text(_LEFT - 6, y(loss) + 4, f"{loss:.4g}", "end") for loss in (low, (low + high) / 2, high)),
        *(text(x(step), _BOTTOM + 16, f"{step:,}") for step in (0, last)),
        text((_LEFT + _RIGHT) / 2, _BOTTOM + 30, "Training step"),
    ]
    for number, (column, (name, colour)) in enumerate(_LINES.items()):
        if lines[column]:
            points = " ".join(f"{x(step)},{y(loss)}" for step, loss in lines[column])
            parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>')
            step, loss = lines[column][-1]  # a single point draws no line
            parts.append(f'<circle cx="{x(step)}" cy="{y(loss)}" r="3" fill="{colour}"/>')
            parts.append(text(_LEFT + 90 * number, _TOP - 18, name, "start", colour))
    for step in (row["step"] for row in rows if row["is_best"]):
        parts.append(f'<path d="M{x(step)} {_TOP}V{_BOTTOM}" stroke="#222" stroke-dasharray="4"/>')
        parts.append(text(_RIGHT, _TOP - 18, f"Dashed: the weights kept, of step {step:,}", "end"))
    style = f'width="{_WIDTH}" height="{_HEIGHT}" font-family="sans-serif" font-size="12"'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" {style}>{"".join(parts)}</svg>'
    return f"![Loss by training step](data:image/svg+xml;base64,{b64encode(svg.encode()).decode()})"
