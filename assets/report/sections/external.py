"""A borrowed model's AUC beside that in the cohort that it was trained on, which may be of another enclave."""

import polars as pl

from lifecourse.assets.report.labels import chapter_label, in_order_of_chapters
from lifecourse.assets.report.parts import Axis, Figure, Layer, Panel, Section, Table, Topic
from lifecourse.assets.report.sections.discrimination import GAP
from lifecourse.assets.report.summaries import BAND_FLOORS, INTERVAL, case_floor, first_row, has_prefix, mean_auc
from lifecourse.assets.report.view import View
from lifecourse.assets.report.wording import count, decimal, diseases_of, estimate, gap_words, having_cases


def external(view: View) -> Section | None:
    if not (model := view.borrowed):
        return None
    section = Section(
        "external",
        "Internal against external",
        "The same weights, in the validation people of the cohort that they were trained on and in this cohort. The "
        "two AUCs of a disease may rest on different age bands.",
        view.notes("auc_external"),
    )
    if not view.facts.scores_everyone and not view.adaptation:
        section.notes.append("Both cohorts may hold the same people, so this is no external validation.")
    results = view.by_model("auc_external").filter(~has_prefix("code"), model=model.name, seed=model.seed, sex="both")
    results = results.drop_nulls(["auc", "internal_auc"])
    measures = (
        f"{prefix}{name}" for prefix in ("internal_", "") for name in ("n_cases", "auc", *INTERVAL, "control_error")
    )
    pairs = results.select("gap_months", "code", *measures)
    pairs = pairs.sort("gap_months", "code")
    fewest = pairs.select(pl.min_horizontal("n_cases", "internal_n_cases")).to_series()
    floor = case_floor(fewest, BAND_FLOORS)
    pairs = pairs.filter(fewest.fill_null(1) >= floor)
    if pairs.is_empty():
        section.method = ""
        section.notes.append(
            "No disease has an AUC in both cohorts."
            if model.lender
            else "The results of the cohort that trained this model are not here. To set them side by side, join the "
            "releases of both with lifecourse report."
        )
        return section
    name = results["internal_cohort"][0] or "the lender"
    means = pairs.group_by("gap_months", maintain_order=True).agg(
        *mean_auc(),
        *mean_auc("internal_auc", "internal_"),
        n=pl.len(),
        correlation=pl.corr("auc", "internal_auc").fill_nan(None),
    )
    first = first_row(means)
    gap = first["gap_months"]
    diseases = diseases_of(pairs.filter(gap_months=gap)["code"], floor, " in both cohorts")
    whose = "Before it was adapted, Delphi's" if view.adaptation else "Delphi's"
    section.find(
        Topic.HOW_GOOD,
        f"{whose} mean AUC{f' with {gap_words(gap)}' if gap else ''} over {diseases} is "
        f"{estimate(first, 'auc')} here and {estimate(first, 'internal_auc')} in {name}, where it was trained.",
    )
    section.add(_figure(view, name, pairs, floor), _table(view, name, means, floor))
    return section


def _figure(view: View, lender: str, pairs: pl.DataFrame, floor: int) -> Figure:
    rows = in_order_of_chapters(pairs.with_columns(chapter_label("code"))).sort("gap_months", maintain_order=True)
    axes = Axis(f"Internal AUC: {lender}"), Axis(f"External AUC: {view.cohort}")
    panel = Panel(*axes, [Layer("points", "internal_auc", "auc", by="chapter")], has_diagonal=True)
    caption = (
        f"Each point is a disease {having_cases(floor)} in both cohorts. Below the diagonal, the model does worse here."
    )
    title = f"AUC in {lender} and in {view.cohort}"
    return Figure("internal-external", title, caption, rows, [panel], GAP, height=480)


def _table(view: View, lender: str, means: pl.DataFrame, floor: int) -> Table:
    rows = [
        [
            *(gap_words(row["gap_months"]).capitalize(), count(row["n"])),
            *(estimate(row, "internal_auc"), estimate(row, "auc")),
            *(decimal(row["auc"] - row["internal_auc"]), decimal(row["correlation"], 2)),
        ]
        for row in means.to_dicts()
    ]
    header = ["Gap", "Diseases", f"Internal: {lender}", f"External: {view.cohort}", "Difference", "Correlation"]
    return Table(f"Mean AUC of the diseases {having_cases(floor)} in both", header, rows)
