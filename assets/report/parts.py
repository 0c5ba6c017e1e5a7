"""What the page is made of, and how its numbers are written. All text here is plain; the template escapes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from markupsafe import Markup

from lifecourse.assets.evaluation.baseline import BASELINE

MISSING = "\N{EN DASH}"
_MODEL_NAMES = {
    BASELINE: "Age and sex",
    **{name: name.upper() for name in ("qrisk3", "score2", "prevent", "ukbdrs")},
    **{name: name.capitalize() for name in ("framingham", "charlson", "elixhauser", "boosting", "encoder")},
}


@dataclass(frozen=True)
class Figure:
    svg: Markup
    caption: str


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1  # the leading columns that hold words; the rest hold numbers
    folded: bool = False
    footnotes: Sequence[str] = ()


@dataclass
class Section:
    title: str
    method: str = ""
    findings: list[str] = field(default_factory=list)  # for the opening of the cohort
    notes: list[str] = field(default_factory=list)
    blocks: list[Figure | Table] = field(default_factory=list)


def count(value: float | None) -> str:
    return MISSING if value is None else f"{value:,.0f}"


def decimal(value: float | None, places: int = 3) -> str:
    return MISSING if value is None else f"{value:,.{places}f}"


def counted(n: int, one: str, many: str = "") -> str:
    return f"{n:,} {one if n == 1 else many or one + 's'}"


def with_interval(row: dict | None) -> str:
    if row is None or row["auc"] is None:
        return MISSING
    return f"{row['auc']:.3f} ({row['ci_low']:.2f}\N{EN DASH}{row['ci_high']:.2f})"


def model_label(model: str, seed: int = 0) -> str:
    name = _MODEL_NAMES.get(model) or model.replace("delphi", "Delphi").replace("_", " ")
    return f"{name}, seed {seed}" if seed else name
