"""How a cohort's results change from one cut-off to the next."""

from collections.abc import Sequence

import polars as pl

from lifecourse.assets.report.parts import Axis, Figure, Layer, Panel, Section, Table
from lifecourse.assets.report.results import Results
from lifecourse.assets.report.summaries import (
    BAND_FLOORS,
    IS_CODE,
    RATIO,
    WINDOW_FLOORS,
    case_floor,
    first_row,
    has_prefix,
    mean_auc,
    window_results,
    with_shared_errors,
)
from lifecourse.assets.report.view import AGE_SEX, IS_SHOWN, MAIN, View
from lifecourse.assets.report.wording import count, counted, estimate, having_cases, ratio_of_cases

# By the columns of a value and its interval.
_MEASURES = {
    ("band_auc", "band_auc_low", "band_auc_high"): ("Mean AUC within age and sex", None),
    ("window_auc", "window_auc_low", "window_auc_high"): ("Mean AUC in the window", None),
    RATIO: ("Expected / observed cases", 1),
}
_BY = ["cutoff", "role"]


def across_cutoffs(results: Results, cohort: str) -> Section:
    section = Section("cutoffs", "Across cut-offs")
    facts = results.cohorts[cohort]
    views = [view for cutoff in sorted(facts.cutoffs) if (view := View(results, cohort, cutoff)).day]
    if len(views) < 2:
        section.notes.append(
            "There is no change to show, as that takes two cut-offs. To add more, run lifecourse backfill."
            if facts.has_calendar
            else "There are no cut-offs, because this source's dates are not calendar dates."
        )
        return section
    aucs = [view.by_model("auc").filter(IS_SHOWN, ~has_prefix("code"), sex="both") for view in views]
    bands = _stacked(aucs, views, "gap_months")
    windows = [
        with_shared_errors(window_results(view), view).filter(IS_SHOWN, IS_CODE, population="all") for view in views
    ]
    window = _stacked(windows, views, "horizon_years")
    band_aucs, band_words = _steady_means(bands, BAND_FLOORS, "band_auc")
    window_aucs, window_words = _steady_means(window, WINDOW_FLOORS, "window_auc")
    totals = [view.by_model("longitudinal_totals").filter(IS_SHOWN, population="all") for view in views]
    rows = _stacked(totals, views, "horizon_years").select(*_BY, *RATIO)
    for means in (band_aucs, window_aucs):
        rows = rows.join(means, on=_BY, how="full", coalesce=True)
    rows = rows.sort(_BY)
    horizon = first_row(window).get("horizon_years")
    section.method = (
        f"Means are over the same diseases at every cut-off: {band_words} within age and sex, at the shortest gap"
        + (f", and {window_words} in the {horizon}-year window, among all people." if horizon else ".")
    )
    if horizon:
        section.method += " Cases are summed over all the diseases that a model knows at that cut-off."
    section.add(_figure(rows), _table(views, rows))
    return section


def _stacked(tables: Sequence[pl.DataFrame], views: Sequence[View], shortest: str) -> pl.DataFrame:
    rows = pl.concat(table.with_columns(cutoff=pl.lit(view.cutoff)) for table, view in zip(tables, views, strict=True))
    return rows.filter(pl.col(shortest) == pl.col(shortest).min())


def _steady_means(rows: pl.DataFrame, floors: Sequence[int], name: str) -> tuple[pl.DataFrame, str]:
    """Means over the same diseases at every cut-off. More diseases qualify later, which alone would move a mean."""
    rows = rows.drop_nulls("auc")
    rows = rows.filter(pl.len().over("code") == rows.select(_BY).n_unique()) if rows.height else rows
    fewest = rows.select(pl.col("n_cases").min().over("code")).to_series()
    floor = case_floor(fewest, floors)
    rows = rows.filter(fewest.fill_null(1) >= floor)
    means = rows.group_by(_BY, maintain_order=True).agg(mean_auc(name))
    return means, f"{counted(rows['code'].n_unique(), 'disease')} {having_cases(floor)}"


def _figure(rows: pl.DataFrame) -> Figure:
    model = pl.when(pl.col("role") == MAIN).then(pl.lit("Delphi")).otherwise(pl.lit("Age and sex"))
    panels = [
        Panel(
            Axis("Cut-off", "date"),
            Axis(guide=guide),
            [Layer("line+points", "cutoff", value, by="model", interval=(low, high))],
            title,
        )
        for (value, low, high), (title, guide) in _MEASURES.items()
    ]
    caption = "With 95% intervals. The cut-offs share their people, so their results are not independent."
    shown = rows.select("cutoff", model.alias("model"), *(name for names in _MEASURES for name in names))
    return Figure("across-cutoffs", "Results at each cut-off", caption, shown, panels, height=320)


def _table(views: Sequence[View], rows: pl.DataFrame) -> Table:
    lines = []
    for view in views:
        delphi, baseline = (first_row(rows, cutoff=view.cutoff, role=role) for role in (MAIN, AGE_SEX))
        people = first_row(view.table("population"), split="all")
        aucs = [estimate(model, name) for name in ("band_auc", "window_auc") for model in (delphi, baseline)]
        counts = (count(people.get("n_people")), count(people.get("n_diagnoses")))
        lines.append([view.day or "", *counts, *aucs, ratio_of_cases(delphi)])
    header = ["Cut-off", "People", "First diagnoses"]
    header += [f"AUC {where}: {model}" for where in ("by band", "in the window") for model in ("Delphi", "age and sex")]
    return Table("Each cut-off", [*header, "Expected / observed"], lines, text_columns=0)
