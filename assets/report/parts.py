"""What the page is made of. All text here is plain; the template and the script escape it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, Self

import polars as pl


class Topic(StrEnum):
    WHO = "Who was studied"
    OUTCOMES = "The study's outcomes"
    HOW_GOOD = "How good is the model"
    CALIBRATION = "How well calibrated"
    CAUTION = "Be careful"


@dataclass(frozen=True)
class Axis:
    title: str = ""
    scale: Literal["linear", "log", "category", "date", "hidden"] = "linear"
    format: str = ""  # of the ticks, in d3's notation
    guide: float | None = None  # a dashed line at this value
    from_zero: bool = False


@dataclass(frozen=True)
class Layer:
    """Marks at the columns `x` and `y`. On a category axis series lie side by side, and boxes summarise the values."""

    mark: Literal["points", "line", "line+points", "bars", "box", "heat", "flow"]
    x: str
    y: str
    by: str | None = None  # a series for each value of this column
    name: str | None = None  # or one series, named so
    interval: tuple[str, str] | None = None  # along y, unless that is a category axis; a band around a line
    value: str | None = None  # the colour of heat, or the area of points


@dataclass(frozen=True)
class Panel:
    x: Axis
    y: Axis
    layers: Sequence[Layer]
    title: str = ""
    has_diagonal: bool = False
    where: Mapping[str, object] = field(default_factory=dict)  # only the rows with these values


@dataclass(frozen=True)
class Figure:
    """Drawn in the browser from `rows`, which are also its CSV. A column `code` brings a column `disease` with it."""

    name: str  # of its files
    title: str
    caption: str
    rows: pl.DataFrame
    panels: Sequence[Panel]
    choices: Mapping[str, str] = field(default_factory=dict)  # columns to choose a value of, with their labels
    height: int = 380  # of one row of panels; a category axis on the left sets its own
    shares_y: bool = False  # the panels have one range
    follows_disease: bool = False  # shows the rows whose `code` is chosen in the table of diseases

    @property
    def is_empty(self) -> bool:
        layers = [layer for panel in self.panels for layer in panel.layers]
        return not any(
            self.rows.select(pl.col(each.x).is_not_null() & pl.col(each.y).is_not_null()).to_series().any()
            for each in layers
        )


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1  # the leading columns that hold words; the rest hold numbers
    folded: bool = False
    footnotes: Sequence[str] = ()
    grouping_columns: int = 0  # the leading columns in which the screen does not repeat the row above

    @property
    def is_empty(self) -> bool:
        return not self.rows


@dataclass(frozen=True)
class Diseases:
    """A table to search and sort, with a row for each `code`."""

    rows: pl.DataFrame
    columns: Mapping[str, tuple[str, int]]  # the heading and decimal places of each that is shown
    definitions: Mapping[str, str]  # of the named outcomes

    @property
    def is_empty(self) -> bool:
        return self.rows.is_empty()


Block = Figure | Table | Diseases


@dataclass(frozen=True)
class Headline:
    value: str
    label: str
    beside: str = ""
    interval: str = ""

    @classmethod
    def of(cls, row: Mapping[str, Any], name: str, label: str, beside: str) -> Self:
        """Of an AUC, with the interval in `<name>_low` and `<name>_high`."""
        ends = [row[f"{name}_{end}"] for end in ("low", "high")]
        return cls(f"{row[name]:.3f}", label, beside, "" if None in ends else "{:.3f} to {:.3f}".format(*ends))


@dataclass
class Section:
    name: str  # in its URL
    title: str
    method: str = ""
    notes: list[str] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)  # that must stand beside a model's results
    # These three go to the opening of the page.
    opening: Table | None = None
    findings: list[tuple[Topic, str]] = field(default_factory=list)
    headlines: list[Headline] = field(default_factory=list)

    def add(self, *blocks: Block) -> None:
        self.blocks += [block for block in blocks if not block.is_empty]

    def find(self, topic: Topic, text: str) -> None:
        self.findings.append((topic, text))
