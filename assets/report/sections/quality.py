"""The quality of an extract."""

import polars as pl

from lifecourse.assets.extract.code_systems import UNMAPPED
from lifecourse.assets.report.parts import Axis, Figure, Layer, Panel, Section, Table
from lifecourse.assets.report.sections.coverage import coverage_figure
from lifecourse.assets.report.summaries import first_row
from lifecourse.assets.report.view import View
from lifecourse.assets.report.wording import count, counted, share

SOURCES_DRAWN = 8
_RECORDS = ("diagnoses", "drugs", "procedures", "measurements")
_KINDS = {"missing": "Missing", "kept": "Odd, but kept"}


def quality_profile(view: View) -> pl.DataFrame:
    """Without the optional columns of people that the extract does not have. BMI may be there as a measurement."""
    is_optional = pl.col("measure").is_in(["no alcohol", "no bmi", "no centre", "no smoking"])
    return view.table("quality_profile").remove(is_optional, pl.col("count") == pl.col("out_of"))


def quality(view: View) -> Section:
    section = Section("quality", "Data quality", "The extract as a whole, whatever the cut-off.", view.notes(".*"))
    profile = quality_profile(view)
    rows = [
        [_KINDS[kind], step, measure, count(n), count(out_of), share(n, out_of)]
        for kind, step, measure, n, out_of in profile["section", "step", "measure", "count", "out_of"].rows()
        if kind in _KINDS
    ]
    header = ["Kind", "Table", "What is counted", "Count", "Out of", "Share"]
    section.add(
        coverage_figure(view),
        _kinds(view, profile),
        *(_by_year(view, step, profile.filter(section="rows", step=step)) for step in _RECORDS),
        Table("What is missing or odd in the rows that were kept", header, rows, text_columns=3),
        checks_table(view),
    )
    if not section.blocks:
        section.notes = view.why_empty("quality_profile")
    return section


def _kinds(view: View, profile: pl.DataFrame) -> Table:
    attrition, rows = view.table("attrition").sort("step_number"), []
    for step in _RECORDS:
        if flow := first_row(attrition, step=step):
            sources = profile.filter(section="rows", step=step)["source"].drop_nulls().unique().sort().to_list()
            named = ", ".join(sources[:SOURCES_DRAWN]) + ", and others" * (len(sources) > SOURCES_DRAWN)
            none = first_row(profile, section="missing", measure=f"no {step}".replace("diagnoses", "diagnosis"))
            kept = (count(flow["n_in"]), count(flow["n_out"]), share(flow["n_out"], flow["n_in"]))
            rows.append([step.capitalize(), named, *kept, share(none.get("count"), none.get("out_of"))])
    unmapped = profile.filter(pl.col("measure").str.starts_with(UNMAPPED)).sort("measure")
    footnotes = [
        f"{share(n, out_of)} of the diagnoses{measure.removeprefix(UNMAPPED)} ({count(n)} of {count(out_of)}) have a "
        "code that the study's map lacks."
        for measure, n, out_of in unmapped["measure", "count", "out_of"].rows()
    ]
    header = ["Kind", "Sources or coding systems", "Rows", "Kept", "Share kept", "People with none"]
    return Table("The records, by kind", header, rows, 2, footnotes=footnotes)


def _by_year(view: View, step: str, by_year: pl.DataFrame) -> Figure:
    by_year = by_year.drop_nulls(["year", "count"])
    totals = by_year.group_by("source").agg(pl.col("count").sum()).sort("count", "source", descending=[True, False])
    drawn = totals["source"].head(SOURCES_DRAWN).to_list()
    source = pl.when(pl.col("source").is_in(drawn)).then("source").otherwise(pl.lit("others"))
    rows = by_year.group_by("year", source=source).agg(n_records=pl.col("count").sum())
    rows = rows.sort(-pl.col("n_records").sum().over("source"), "source", "year")
    caption = (
        "A sudden step can mean a missing file or a change of register."
        if view.facts.has_calendar
        else "This source's dates are shifted or nominal, so the years are too."
    )
    panel = Panel(Axis("Year", format="d"), Axis(step.capitalize()), [Layer("bars", "year", "n_records", by="source")])
    title = f"{step.capitalize()} kept, by year and {'source' if step == 'diagnoses' else 'coding system'}"
    return Figure(f"{step}-by-year", title, caption, rows, [panel], height=280)


def checks_table(view: View) -> Table:
    """What the gate counted. A release has none of it."""
    checks = view.table("checks")
    rows = [
        [
            of_table["table"][0],
            "\n".join(
                f"{check}: {n:,}{f' of {out_of:,}' if out_of else ''}, where {allowed:,} may be"
                for _, check, n, allowed, out_of in of_table.rows()
                if n
            ),
            count(of_table.height),
        ]
        for of_table in checks.partition_by("table")
    ]
    caption = f"All {counted(checks.height, 'check')} of {counted(len(rows), 'table')} passed"
    footnote = "A table is published only if it passes all its checks. Some checks let a few faults through."
    return Table(caption, ["Table", "Faults let through", "Checks"], rows, 2, folded=True, footnotes=[footnote])
