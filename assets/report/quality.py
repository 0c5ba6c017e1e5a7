"""The section on the quality of an extract."""

from functools import partial

import polars as pl
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from lifecourse.assets.report.drawing import draw
from lifecourse.assets.report.parts import MISSING, Section, Table, count
from lifecourse.assets.report.stored import Stored

SOURCES_DRAWN = 8
_KINDS = {"missing": "Missing", "kept": "Odd, but kept"}


def data_quality(stored: Stored) -> Section:
    profile = stored.read("quality_profile")
    section = Section("Data quality", notes=stored.notes(*stored.tables))
    if not (by_year := profile.filter(section="rows")).is_empty():
        caption = (
            "Diagnoses kept, by year and source. A sudden step can mean a missing file or a change of register."
            if stored.build.study.cohorts[stored.cohort].has_calendar
            else "Diagnoses kept, by year and source. This source's dates are shifted or nominal, so the years are too."
        )
        section.blocks.append(draw(stored, caption, 3.2, partial(_by_year, by_year)))
    rows = [
        [
            *(_KINDS[row["section"]], row["step"], row["measure"], count(row["count"]), count(row["out_of"])),
            MISSING if row["share"] is None else f"{row['share']:.1%}",
        ]
        for row in profile.filter(pl.col("section").is_in(list(_KINDS))).to_dicts()
    ]
    header = ["Kind", "Table", "What is counted", "Count", "Out of", "Share"]
    section.blocks.append(Table("What is missing or odd in the rows that were kept", header, rows, text_columns=3))
    return section


def _by_year(by_year: pl.DataFrame, canvas: Canvas) -> None:
    totals = by_year.group_by("source").agg(pl.col("count").sum()).sort("count", "source", descending=[True, False])
    drawn = totals["source"].head(SOURCES_DRAWN).to_list()
    by_year = by_year.with_columns(
        source=pl.when(pl.col("source").is_in(drawn)).then("source").otherwise(pl.lit("others"))
    )
    years = range(by_year["year"].sort()[0], by_year["year"].sort()[-1] + 1)
    axes = canvas.subplots()
    lines, sources = [], list(dict.fromkeys([*drawn, *by_year["source"]]))
    for source in sources:
        counts = dict(by_year.filter(source=source).group_by("year").agg(pl.col("count").sum()).rows())
        lines.append(
            axes.stairs([counts.get(year, 0) for year in years], [*years, years.stop], baseline=None, linewidth=1.4)
        )
    axes.set(xlabel="Year", ylabel="Diagnoses", ylim=(0, None))
    for axis, spelling in ((axes.xaxis, "{x:.0f}"), (axes.yaxis, "{x:,.0f}")):
        axis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(StrMethodFormatter(spelling))
    canvas.legend(lines, [source[:30] for source in sources], loc="outside lower center", ncols=5)
