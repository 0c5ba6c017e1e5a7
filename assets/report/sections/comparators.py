"""Delphi beside clinical scores, learned models and single markers."""

import polars as pl

from lifecourse.assets.report.parts import Axis, Figure, Layer, Panel, Section, Table, Topic
from lifecourse.assets.report.sections.longitudinal import WINDOW
from lifecourse.assets.report.summaries import IS_SUBGROUP, LEVEL, first_row, window_results, with_pairs
from lifecourse.assets.report.view import AGE_SEX, COMPARATOR, MAIN, VARIANT, View
from lifecourse.assets.report.wording import COX, count, counted, decimal, listed, model_label, p_value, with_interval

NAMED_AT_MOST = 3
_MODELS = Axis(scale="category")
_MODEL = pl.col("label").alias("model")
_MEASURES = ("n_people", "n_cases", "auc", "ci_low", "ci_high")
_KINDS = {MAIN: "Delphi", VARIANT: "Delphi", COMPARATOR: "Comparator", AGE_SEX: "Age and sex"}
_KIND = pl.col("role").replace_strict(_KINDS, return_dtype=pl.String).alias("kind")


def comparators(view: View) -> Section:
    results, recruitment = _with_pairs(view), view.by_model("recruitment_auc")
    notices = dict(
        row for rows in (results, recruitment) for row in rows.drop_nulls("notice")["label", "notice"].rows()
    )
    section = Section(
        "comparators",
        "Against other models",
        "Each model is judged in the longitudinal test, on the people whom it can score. Models that score different "
        "people cannot be compared by their own AUCs: use the difference from Delphi on the same people. Its p is from "
        "DeLong's paired test, weighted for censoring. Holm's correction is over all of Delphi's tests.",
        [note for note in view.notes("predictions_.*", "recruitment_auc") if note not in notices.values()],
    )
    section.add(_forest(results))
    for here in results.filter(population=view.population).partition_by("horizon_years"):
        section.add(_side_by_side(view, here))
    section.notices = [f"{label}: {notice}" for label, notice in notices.items()]
    section.add(_at_recruitment(recruitment), _left_out(view))
    if not section.blocks:
        section.method = ""
        section.notes = section.notes or _why_none(view)
    _finding(section, view, results.filter(role=COMPARATOR, population=view.population))
    return section


def _why_none(view: View) -> list[str]:
    if view.table("longitudinal").is_empty():
        return [f"Comparators are judged in the longitudinal test. {view.why_empty('longitudinal')[0]}"]
    return view.why_empty("paired_auc") if view.facts.release_rule else ["The study has no comparators."]


def _with_pairs(view: View) -> pl.DataFrame:
    """The outcomes that a comparator covers, each row with its model's AUC less Delphi's on the same people."""
    results = window_results(view).filter((pl.col("role") == COMPARATOR).any().over("code"))
    results = with_pairs(view, results).with_columns(
        difference=-pl.col("auc_difference"),
        difference_low=-pl.col("difference_high"),
        difference_high=-pl.col("difference_low"),
    )
    return results.sort(IS_SUBGROUP, *WINDOW, "code", "role", -pl.col("auc"), "label", nulls_last=True)


def _finding(section: Section, view: View, results: pl.DataFrame) -> None:
    # A model that reads Delphi's own output is no rival to it.
    tests = results.drop_nulls(["p_holm", "difference"]).filter(~pl.col("model").str.contains("^linear_(delphi|all)"))
    if set(tests["model"]) <= {COX}:  # the findings on the study's outcomes have that
        return
    clear = tests.filter(pl.col("p_holm") < LEVEL)
    behind = clear.filter(pl.col("difference") > 0).sort("difference", "label", descending=[True, False])
    horizons = [f"{years}-year" for years in tests["horizon_years"].unique().sort()]
    text = (
        f"In {counted(tests.height, 'comparison')} in the {listed(horizons)} window{'s' * (len(horizons) > 1)} with "
        f"other models that do not read its output, Delphi is ahead in {clear.height - behind.height}, behind in "
        f"{behind.height}, and not clearly different in {tests.height - clear.height} (same people, p under {LEVEL} "
        "after Holm's correction)."
    )
    if behind.height:
        rivals = list(dict.fromkeys(f"{label} for {view.name(code)}" for label, code in behind["label", "code"].rows()))
        text += f" It is {'furthest ' if len(rivals) > NAMED_AT_MOST else ''}behind {listed(rivals[:NAMED_AT_MOST])}."
    section.find(Topic.HOW_GOOD, text)


def _forest(results: pl.DataFrame) -> Figure:
    difference = ("difference", "difference_low", "difference_high")
    rows = results.drop_nulls("auc").select(
        *WINDOW, "code", _MODEL, _KIND, *_MEASURES, *difference, "p_value", "p_holm", "notice"
    )
    panels = [
        Panel(Axis("AUC"), _MODELS, [Layer("points", "auc", "model", "kind", interval=("ci_low", "ci_high"))]),
        Panel(
            Axis("AUC less Delphi's, on the same people", guide=0),
            _MODELS,
            [Layer("points", "difference", "model", "kind", interval=difference[1:])],
        ),
    ]
    caption = "With 95% intervals. In the right-hand panel, a model to the left of the dashed line is behind Delphi."
    return Figure("comparison", "Models side by side", caption, rows, panels, {"disease": "Outcome", **WINDOW})


def _side_by_side(view: View, results: pl.DataFrame) -> Table:
    rows = [
        [
            *(view.name(row["code"]), row["label"], count(row["n_people"]), count(row["n_cases"])),
            *(with_interval(row["auc"], row["ci_low"], row["ci_high"]), decimal(row["average_precision"])),
            *(decimal(row["calibration_slope"], 2), decimal(row["delphi_auc"])),
            *(p_value(row["p_value"]), p_value(row["p_holm"])),
        ]
        for row in results.to_dicts()
    ]
    header = ["Outcome", "Model", "People", "Cases", "AUC (95% CI)", "Average precision", "Calibration slope"]
    caption = f"Models side by side in the {first_row(results)['horizon_years']}-year window, {view.people_tested}"
    return Table(caption, [*header, "Delphi's AUC, same people", "p", "p, Holm"], rows, 2, folded=True)


def _at_recruitment(results: pl.DataFrame) -> Figure:
    role = pl.when(pl.col("model") == "delphi").then(MAIN).otherwise(COMPARATOR)
    results = results.rename({"outcome": "code"}).with_columns(role=role).drop_nulls("auc")
    model = pl.format("{}, {} y", "label", "horizon_years").fill_null(pl.col("label")).alias("model")
    rows = results.sort("sex", "code", "horizon_years", "role", -pl.col("auc"), "label").select(
        "sex", "code", model, _KIND, *_MEASURES, "delphi_auc", "p_value", "notice"
    )
    layer = Layer("points", "auc", "model", "kind", interval=("ci_low", "ci_high"))
    caption = (
        "The years (y) after recruitment, in the validation people, with 95% intervals. A risk score has its own "
        "horizon. Linear models also read age and sex. Point at a model for Delphi's AUC on the same people."
    )
    panel = Panel(Axis("AUC within bands of sex and age", guide=0.5), _MODELS, [layer])
    title = "At recruitment: risk scores, biomarkers, polygenic scores and self-rated health"
    return Figure("recruitment", title, caption, rows, [panel], {"disease": "Outcome", "sex": "Sex"})


def _left_out(view: View) -> Table:
    is_whole = pl.col("population").fill_null(view.population) == view.population
    omissions = view.table("comparator_coverage").filter(pl.col("status") != "scored", is_whole)
    rows = [
        [
            model_label(row["model"]),
            "Skipped" if row["status"] == "skipped" else f"{view.name(row['outcome'])}, {row['horizon_years']}-year",
            row["reason"] or "",
            *(count(row["n_people"]), count(row["n_cases"])),
        ]
        for row in omissions.to_dicts()
    ]
    header = ["Model", "Outcome", "Reason", "People", "Cases"]
    return Table("Comparators that were skipped, and people who were not scored", header, rows, 3, folded=True)
