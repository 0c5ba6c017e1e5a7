"""The table of diseases to search, and the view of each."""

from dataclasses import replace

import polars as pl

from lifecourse.assets.report.parts import Axis, Diseases, Figure, Layer, Panel, Section
from lifecourse.assets.report.sections.explanation import MIN_PEOPLE, NOT_CAUSAL, shown_effects
from lifecourse.assets.report.sections.incidence import (
    AGE,
    BY_AGE,
    BY_AGE_CAPTION,
    RATE,
    RATE_CALIBRATION,
    rate_bins,
    rates_by_age,
)
from lifecourse.assets.report.sections.longitudinal import DECILES, decile_rows
from lifecourse.assets.report.sections.outcome_figures import FOREST_CAPTION, FOREST_COLUMNS, forest_panels
from lifecourse.assets.report.sections.predictors import RECORD_EFFECTS_CAPTION, record_effects
from lifecourse.assets.report.sections.subgroups import subgroup_rows
from lifecourse.assets.report.summaries import INTERVAL, beside_baseline, first_row, window_results
from lifecourse.assets.report.view import IS_SHOWN, MAIN, View
from lifecourse.assets.report.wording import gap_words, outcome_words

STRONGEST = 10
_LIST = Axis(scale="category")


def diseases(view: View) -> Section:
    aucs = view.by_model("auc").filter(IS_SHOWN).drop_nulls("auc")
    window = window_results(view).filter(IS_SHOWN, population=view.population)
    gap, horizon = aucs["gap_months"].sort().head(1).to_list(), window["horizon_years"].sort().tail(1).to_list()
    columns: dict[str, tuple[str, int]] = {}
    if gap:
        columns |= {"n_cases": ("Cases", 0), "auc": ("AUC", 3), "age_sex_auc": ("AUC of age and sex", 3)}
    if horizon:
        columns |= {
            "window_cases": ("Cases in the window", 0),
            "window_expected": ("Expected in the window", 1),
            "window_auc": ("AUC in the window", 3),
        }
    parts = [f"by band, in {view.people_scored} and with {gap_words(months)}" for months in gap]
    parts += [f"in the {years}-year window, among {view.people_tested}" for years in horizon]
    section = Section("diseases", "Every disease")
    rows = _rows(
        aucs.filter(pl.col("gap_months").is_in(gap), sex="both"), window.filter(pl.col("horizon_years").is_in(horizon))
    )
    definitions = {
        name: f"A named outcome: {outcome_words(definition)}. It is judged in the longitudinal test."
        for name, definition in view.settings("outcomes").items()
    }
    section.add(Diseases(rows.select("code", *columns), columns, definitions))
    if not section.blocks:
        section.notes = view.why_empty("auc", "longitudinal")
        return section
    section.method = (
        f"Delphi's results {'; and '.join(parts)}. Choose a row, or a point in any figure, to see a disease."
    )
    if view.is_detailed:
        section.add(_forecasts(window), _auc(aucs), _rates(view), _calibration(view))
        section.add(_subgroups(view), _effects(view), _records(view), _neighbours(view))
    else:
        section.notes.append(
            "To keep the page small, only the newest cut-offs have figures for each disease. The tables hold them all."
        )
    return section


def _rows(aucs: pl.DataFrame, window: pl.DataFrame) -> pl.DataFrame:
    by_band = beside_baseline(aucs, ["code"], "auc").select("code", "n_cases", "auc", "age_sex_auc")
    window = window.filter(role=MAIN).select(
        "code", window_cases="n_cases", window_expected="expected_cases", window_auc="auc"
    )
    rows = by_band.join(window, on="code", how="full", coalesce=True)
    return rows.sort("n_cases", "window_cases", "code", descending=[True, True, False], nulls_last=True)


def _forecasts(window: pl.DataFrame) -> Figure:
    rows = window.sort("code", "horizon_years", "role", "label").select(
        "code", pl.format("{}-year", "horizon_years").alias("window"), pl.col("label").alias("model"), *FOREST_COLUMNS
    )
    return Figure("forecasts", "Forecasts", FOREST_CAPTION, rows, forest_panels("model"), follows_disease=True)


def _auc(aucs: pl.DataFrame) -> Figure:
    rows = aucs.sort("code", "sex", "role", "gap_months")
    rows = rows.select("code", "sex", pl.col("label").alias("model"), "gap_months", "auc", *INTERVAL)
    layer = Layer("points", "gap_months", "auc", "model", interval=INTERVAL)
    panels = [
        Panel(Axis("Gap, months", "category"), Axis("AUC", guide=0.5), [layer], title, where={"sex": sex})
        for sex, title in (("both", "Both sexes"), ("female", "Female"), ("male", "Male"))
    ]
    caption = "Within bands of sex and age, with 95% DeLong intervals."
    return Figure("auc", "AUC by gap and sex", caption, rows, panels, height=270, shares_y=True, follows_disease=True)


def _rates(view: View) -> Figure:
    by_age = rates_by_age(view.by_model("incidence").filter(role=MAIN)).drop("n_cases")
    return Figure(
        "incidence",
        "Incidence by age and sex",
        BY_AGE_CAPTION,
        by_age,
        [Panel(AGE, RATE, BY_AGE)],
        height=300,
        follows_disease=True,
    )


def _calibration(view: View) -> Figure:
    deciles = decile_rows(window_results(view, "calibration_deciles").filter(IS_SHOWN, population=view.population))
    deciles = deciles.filter(pl.col("horizon_years") == pl.col("horizon_years").max()).drop("population", "decile")
    rows = pl.concat([rate_bins(view.by_model("calibration_bands"), "code"), deciles], how="diagonal")
    years = first_row(deciles).get("horizon_years")
    panels = [
        replace(RATE_CALIBRATION, title="Current rate, in bins"),
        replace(DECILES, title=f"Risk in the {years}-year window, by tenths"),
    ]
    caption = "On the diagonal, the model is right. A bin with no case has no point. Tenths need 25 cases in all."
    return Figure("calibration", "Calibration", caption, rows, panels, height=320, follows_disease=True)


def _subgroups(view: View) -> Figure:
    rows = subgroup_rows(view).select("code", "group", "n_cases", "auc", *INTERVAL)
    panel = Panel(Axis("AUC", guide=0.5), _LIST, [Layer("points", "auc", "group", name="Delphi", interval=INTERVAL)])
    caption = "With 95% intervals. Subgroups may rest on different age bands."
    return Figure("subgroups", "AUC by subgroup", caption, rows, [panel], follows_disease=True)


def _effects(view: View) -> Figure:
    effects = shown_effects(view).sort("outcome", -pl.col("rate_ratio").log().abs(), "token")
    rows = effects.filter(pl.int_range(pl.len()).over("outcome") < STRONGEST).sort(
        "outcome", -pl.col("rate_ratio"), "token"
    )
    rows = rows.select(code="outcome", earlier=view.named("token"), n_people="n_people", rate_ratio="rate_ratio")
    panel = Panel(Axis("Rate ratio", "log", guide=1), _LIST, [Layer("points", "rate_ratio", "earlier", name="Delphi")])
    caption = (
        f"Mean SHAP effects that rest on {MIN_PEOPLE} people or more. A sex is set against the other. {NOT_CAUSAL}"
    )
    return Figure("effects", "The earlier events that matter most", caption, rows, [panel], follows_disease=True)


def _records(view: View) -> Figure:
    rows = record_effects(view).filter(pl.int_range(pl.len()).over("code") < STRONGEST)
    rows = rows.sort("code", -pl.col("rate_ratio"), "record")
    panel = Panel(Axis("Rate ratio", "log", guide=1), _LIST, [Layer("points", "rate_ratio", "record", name="Delphi")])
    title = "The drugs, procedures and measurements that matter most"
    return Figure("records", title, RECORD_EFFECTS_CAPTION, rows, [panel], follows_disease=True)


def _neighbours(view: View) -> Figure:
    nearest = view.table("disease_neighbours").filter(pl.col("rank") <= 5).sort("code", "rank")
    rows = nearest.select("code", view.named("neighbour"), "cosine_similarity")
    layer = Layer("points", "cosine_similarity", "neighbour", name="Delphi")
    panel = Panel(Axis("Cosine similarity of the embeddings", from_zero=True), _LIST, [layer])
    return Figure("neighbours", "Its nearest diseases in the model", "", rows, [panel], follows_disease=True)
