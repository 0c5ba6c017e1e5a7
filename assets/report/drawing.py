"""Matplotlib figures as inline SVG whose bytes depend only on their numbers."""

import io
import re
from collections.abc import Callable
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib.axis import Axis
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from lifecourse.assets.evaluation.baseline import BASELINE
from lifecourse.assets.report.parts import Figure
from lifecourse.assets.report.stored import Stored

# Blue and orange stay apart under the common kinds of colour blindness.
BLUE, ORANGE, GREY = "#0b63a5", "#d9822b", "#8a939c"
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": "--", "zorder": 0}
WIDTH_INCHES = 9.6

_STYLE = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "legend.frameon": False,
    "text.parse_math": False,
    "svg.fonttype": "none",
}


def colour_of(model: str) -> str:
    return ORANGE if model == BASELINE else BLUE


def draw(stored: Stored, caption: str, height_inches: float, paint: Callable[[Canvas], None]) -> Figure:
    salt = f"{stored.cohort} {stored.cutoff} {caption}"  # keeps the ids of the page's figures apart
    with matplotlib.style.context(["default", {**_STYLE, "svg.hashsalt": salt}]):
        canvas = Canvas(figsize=(WIDTH_INCHES, height_inches), layout="constrained")
        paint(canvas)
        if stored.is_simulated:
            canvas.suptitle("SIMULATED DATA", x=0.995, ha="right", color="#a8321e", fontsize=9, fontweight="bold")
        text = io.StringIO()
        canvas.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    svg = re.sub(r'<g id="[^"]*"', "<g", text.getvalue()[text.getvalue().index("<svg") :])
    return Figure(Markup(svg), caption)


def plain_log_ticks(axis: Axis) -> None:
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1,) if high / low > 300 else (1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_formatter(NullFormatter())
