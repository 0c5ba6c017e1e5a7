"""Figures and their rows as the JSON that the page's script reads."""

import json
from dataclasses import asdict, fields

import polars as pl
from markupsafe import Markup

from lifecourse.assets.report.parts import Diseases, Figure

SIGNIFICANT_DIGITS = 5


def embedded(value: object) -> Markup:
    """JSON that cannot end its <script> element."""
    if isinstance(value, Figure):
        plain = {field.name: getattr(value, field.name) for field in fields(value) if field.name != "caption"}
        value = plain | {"rows": _columns(value.rows), "panels": [asdict(panel) for panel in value.panels]}
    elif isinstance(value, Diseases):
        value = {"rows": _columns(value.rows), "columns": value.columns}
    text = json.dumps(value, separators=(",", ":"), allow_nan=False)
    return Markup(text.replace("<", "\\u003c").replace(">", "\\u003e"))


def _columns(rows: pl.DataFrame) -> dict[str, object]:
    """Text repeats, so a column of it is its distinct values and each row's place among them."""
    columns: dict[str, object] = {}
    for column in rows:
        if column.dtype == pl.String:
            texts = column.drop_nulls().unique(maintain_order=True).to_list()
            places = column.cast(pl.Enum(texts)).to_physical()
            columns[column.name] = {"texts": texts, "places": places.to_list()}
        elif column.dtype.is_float():
            finite = pl.select(pl.when(column.is_finite()).then(column)).to_series()
            # Through text, since a rounded float can still print with 17 digits.
            spelled = (None if value is None else float(f"{value:.{SIGNIFICANT_DIGITS}g}") for value in finite)
            columns[column.name] = list(spelled)
        else:
            columns[column.name] = column.to_list()
    return columns
