"""When each register recorded, and how much."""

import polars as pl

from lifecourse.assets.report.parts import Axis, Figure, Layer, Panel
from lifecourse.assets.report.view import View

_TITLES = {"hospital": "Diagnoses other than cancers", "cancer": "Cancers", "death": "Deaths"}
# Months are pooled until a point has about this many records.
_RECORDS_A_POINT = 100


def coverage_figure(view: View) -> Figure:
    series = ("nation", "register", "source")
    rows = view.table("coverage").with_columns(pl.col("nation").fill_null("all").str.to_titlecase()).sort("month")
    point = (pl.col("expected_records").cum_sum() // _RECORDS_A_POINT).shift(fill_value=0).over(series)
    rows = (
        rows.group_by(*series, point=point)
        .agg(pl.col("month").last() + "-15", pl.col("n_records", "expected_records").sum())
        .filter(pl.col("expected_records") >= _RECORDS_A_POINT / 10)
        .with_columns(relative_rate=pl.col("n_records") / pl.col("expected_records"))
        .drop("point")
        .sort("nation", "register", pl.col("source") != "all", "source", "month")
    )
    axes = Axis("Month", "date"), Axis("Records / usual", guide=1, from_zero=True)
    panels = [
        Panel(*axes, [Layer("line", "month", "relative_rate", by="source")], title, where={"register": register})
        for register, title in _TITLES.items()
        if register in rows["register"]
    ]
    caption = (
        "Records per time followed, against each source's usual rate at the same ages. A step or a slope is a change "
        "in how diseases are recorded. Months with few records are drawn together, at the last of them."
    )
    choices = {"nation": "Nation"} if rows["nation"].n_unique() > 1 else {}
    return Figure("coverage", "Rate of recording, by month", caption, rows, panels, choices, height=320)
