"""Lives drawn from the model beside real ones, and the synthetic cohort."""

from statistics import median

import polars as pl

from lifecourse.assets.report.parts import Axis, Figure, Layer, Panel, Section, Table, Topic
from lifecourse.assets.report.summaries import BAND_FLOORS, IS_CODE, case_floor, commonest, first_row
from lifecourse.assets.report.view import View
from lifecourse.assets.report.wording import (
    counted,
    decimal,
    gap_words,
    having_cases,
    listed,
    model_label,
)
from lifecourse.expectations.generate import ALL_DISEASES

RATIO_FLOORS = (500, 100, 25)
_STARTS = {"birth": "From birth", "history": "From a history"}
_START = pl.col("start").replace(_STARTS)
_RATES = {"rate_per_year": "Observed", "generated_rate_per_year": "Generated"}
_PRIVACY = {
    "copies": "Synthetic people who copy a training person",
    "long_copies": "The same, among long histories",
    "nearer_to_training": "Synthetic people nearer to a training person than to a held-out one",
    "loss_auc": "Telling training people by their loss (AUC)",
    "relative_loss_auc": "The same, with the loss against a reference",
}


def trajectories(view: View) -> Section:
    ages = view.settings("generate").get("ages")
    section = Section(
        "trajectories",
        "Generated trajectories",
        "Each person gets a life drawn from Delphi, and followed for as long as their own: from birth, knowing "
        f"only their sex, and from their history{f' at {ages[0]} years' if ages else ''}.",
        view.notes("generated_.*"),
    )
    ratios = view.table("generated_rate_ratios").drop_nulls(["rate_ratio", "n_cases"])
    section.add(
        _incidence(view),
        _ratios(ratios),
        _hits(view.table("generated_hits")),
        _burden(view.table("generated_burden").filter(outcome=ALL_DISEASES)),
    )
    if not section.blocks:
        section.method, section.notes = "", view.why_empty("generated_.*", section="generate")
    from_history = ratios.filter(IS_CODE, start="history")
    # To choose by either count alone would favour the ratios that chance has moved one way.
    cases = (from_history["n_cases"] + from_history["n_generated"]) / 2
    floor = case_floor(cases, RATIO_FLOORS, diseases=5)
    errors = (from_history.filter(cases >= floor)["rate_ratio"] - 1).abs()
    if floor > 1:
        section.find(
            Topic.CALIBRATION,
            f"In lives generated from people's histories, incidence is off by a median of {median(errors):.0%} over "
            f"{counted(len(errors), 'disease')} {having_cases(floor)}, as the mean of real and generated ones.",
        )
    return section


def _incidence(view: View) -> Figure:
    incidence = view.table("generated_incidence")
    codes = commonest(incidence, 6)
    rows = incidence.filter(pl.col("code").is_in(codes)).sort("start", "code", "sex", "band_start_years")
    rows = rows.select(_START, "code", "sex", "n_cases", *_RATES, age_years=pl.col("band_start_years") + 2.5)
    layers = [
        Layer("points", "age_years", "rate_per_year", by="sex"),
        Layer("line", "age_years", "generated_rate_per_year", by="sex"),
    ]
    panels = [
        Panel(Axis("Age, years"), Axis("Rate a year", "log"), layers, view.name(code), where={"code": code})
        for code in codes
    ]
    caption = "Points are the observed rates in bands of five years, and lines those of the generated lives."
    title = "Generated and observed incidence: the commonest diseases"
    return Figure("generated-incidence", title, caption, rows, panels, {"start": "Generated"}, height=270)


def _ratio_panel(title: str, name: str, **where: str) -> Panel:
    layer = Layer("points", "n_cases", "rate_ratio", name="Delphi")
    return Panel(
        Axis("Observed cases", "log"), Axis(f"{name} / observed rate", "log", guide=1), [layer], title, where=where
    )


def _ratios(ratios: pl.DataFrame) -> Figure:
    rows = ratios.select(_START, "code", "n_cases", "rate_ratio", "ci_low", "ci_high")
    panels = [_ratio_panel(start, "Generated", start=start) for start in _STARTS.values()]
    caption = "Each point is a disease, at equal sex and age; 1 is right. Rare diseases scatter by chance."
    return Figure(
        "generated-rate-ratios", "Generated over observed incidence", caption, rows, panels, height=320, shares_y=True
    )


def _hits(hits: pl.DataFrame) -> Figure:
    rows = hits.sort("model", "years_ahead", descending=[True, False]).select(
        pl.col("model").map_elements(model_label, pl.String), "years_ahead", "n_cases", "share_hit"
    )
    layer = Layer("line+points", "years_ahead", "share_hit", by="model")
    panel = Panel(Axis("Years ahead", format="d"), Axis("Diseases foreseen", format=".0%", from_zero=True), [layer])
    caption = "Of the diseases that people really got in each year, the share that is anywhere in their generated life."
    return Figure("generated-hits", "How much of a life is foreseen", caption, rows, [panel], height=320)


def _burden(burden: pl.DataFrame) -> Figure:
    name = pl.col("grouping_name").str.replace_all("_", " ")
    name = (name.str.head(1).str.to_uppercase() + name.str.slice(1)).replace({"Bmi": "BMI", "Had cvd": "Had CVD"})
    group = pl.when(name == "All").then(pl.lit("Everyone")).otherwise(pl.format("{}: {}", name, "level"))
    number = pl.col("level").str.extract(r"^(\d+)").cast(pl.Int64, strict=False)
    place = pl.col("level").replace_strict({"low": 0, "mid": 1, "high": 2}, default=number)
    rows = burden.sort(name != "All", name, place, "level", nulls_last=True)
    rows = rows.select(group.alias("group"), "n_people", *_RATES, "expected_per_person")
    groups = Axis(scale="category")
    panels = [
        Panel(Axis("New diseases a year"), groups, [Layer("points", c, "group", name=n) for c, n in _RATES.items()]),
        Panel(
            Axis("Expected per person, to the last age", from_zero=True),
            groups,
            [Layer("points", "expected_per_person", "group", name="Generated")],
        ),
    ]
    caption = "By what was known of people when generation started. Differences between groups are not causal effects."
    return Figure("generated-burden", "The burden of disease ahead", caption, rows, panels)


def synthetic(view: View) -> Section:
    section = Section(
        "synthetic",
        "The synthetic cohort",
        "A cohort drawn wholly from Delphi, a second model trained on it alone, and signs that either gives training "
        "people away.",
        view.notes("synthetic_.*"),
    )
    privacy = view.table("synthetic_privacy")
    rows = view.table("synthetic_rate_ratios").select("code", "n_cases", "rate_ratio", "ci_low", "ci_high")
    caption = "Each point is a disease, at equal sex and age and at the latest level of recording; 1 is right."
    panels = [_ratio_panel("", "Synthetic")]
    section.add(
        Figure("synthetic-rate-ratios", "Synthetic over observed incidence", caption, rows, panels, height=320),
        _student(view.table("synthetic_auc").filter(sex="both").drop_nulls(["student_auc", "teacher_auc"])),
        _privacy(privacy),
    )
    if not section.blocks:
        section.method, section.notes = "", view.why_empty("synthetic_.*", section="generate")
    elif why := _why_no_student(view):
        section.notes.append(why)
    if flagged := privacy.filter("is_flagged")["measure"].to_list():
        section.find(
            Topic.CAUTION,
            "The model or its synthetic cohort may give training people away: the privacy checks flag "
            f"{listed([measure.replace('_', ' ') for measure in flagged])}. Share neither.",
        )
    return section


def _why_no_student(view: View) -> str | None:
    """The reason, if the settings turn the student off. There is then no step to leave a note."""
    retrain = view.settings("generate").get("retrain")
    if retrain is False:
        return "No second model is trained, because the study has retrain = false under [generate]."
    if retrain is None and view.model and view.model.is_borrowed:
        return "No second model is trained, because Delphi is borrowed. For one, set retrain = true under [generate]."
    return None


def _student(aucs: pl.DataFrame) -> Figure:
    gap = first_row(aucs.sort("gap_months")).get("gap_months", 0)
    floor = case_floor(aucs.filter(gap_months=gap)["n_cases"], BAND_FLOORS)
    rows = aucs.filter(pl.col("n_cases") >= floor, gap_months=gap)
    sizes = first_row(rows)
    rows = rows.select("code", "n_cases", "teacher_auc", "student_auc", "age_sex_auc")
    means = {name: decimal(mean) for name, mean in first_row(rows.select(pl.col("^.*_auc$").mean())).items()}
    caption = (
        f"In the cohort, with {gap_words(gap)}. Each point is a disease {having_cases(floor)}. The mean AUC is "
        f"{means['student_auc']} for the model trained on synthetic people, {means['teacher_auc']} for Delphi and "
        f"{means['age_sex_auc']} for age and sex. "
        + _training_sizes(sizes.get("n_student_people"), sizes.get("n_teacher_people"))
    )
    axes = Axis("AUC of Delphi"), Axis("AUC when trained on synthetic people")
    panel = Panel(*axes, [Layer("points", "teacher_auc", "student_auc", name="Delphi")], has_diagonal=True)
    return Figure("synthetic-auc", "A model that has seen only synthetic people", caption, rows, [panel])


def _training_sizes(student: int | None, teacher: int | None) -> str:
    if not student or not teacher:
        return "The two may have been trained on different numbers of people, which also moves an AUC."
    sizes = (
        f"The first was trained on {student:,} synthetic people, and Delphi on {counted(teacher, 'person', 'people')}"
    )
    if student == teacher:
        return f"{sizes}."
    return (
        f"{sizes}, so the gap is not the cost of synthesis alone: fewer people give a lower AUC. For equal numbers, "
        f"set people = {teacher} under [generate]."
    )


def _privacy(privacy: pl.DataFrame) -> Table:
    verdicts = {True: "Flagged", False: "Not flagged", None: "Withheld"}
    rows = [
        [
            words,
            verdicts[row["is_flagged"]],
            decimal(row["value"]),
            *(decimal(row[name]) for name in ("by_chance", "flag_above")),
            decimal(row["z"], 1),
        ]
        for measure, words in _PRIVACY.items()
        if (row := first_row(privacy, measure=measure))
    ]
    footnote = (
        "A flag needs a value above the limit and a z above 3. Passing does not prove privacy: these are a few simple "
        "checks, and give no formal guarantee."
    )
    return Table(
        "Privacy checks", ["Measure", "Verdict", "Value", "By chance", "Limit", "z"], rows, 2, footnotes=[footnote]
    )
