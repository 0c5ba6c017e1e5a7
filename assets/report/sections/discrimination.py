"""AUC by disease, gap and chapter, within bands of sex and age."""

import polars as pl

from lifecourse.assets.report.labels import chapter_label, in_order_of_chapters
from lifecourse.assets.report.parts import Axis, Figure, Headline, Layer, Panel, Section, Table, Topic
from lifecourse.assets.report.summaries import BAND_FLOORS, beside_baseline, common_aucs, first_row, mean_aucs
from lifecourse.assets.report.view import AGE_SEX, IS_SHOWN, MAIN, View
from lifecourse.assets.report.wording import count, diseases_of, estimate, gap_words, having_cases

NEAR_CHANCE = 0.55
_MEAN_INTERVAL = ("mean_auc_low", "mean_auc_high")
GAP = {"gap_months": "Gap, months"}
AUC_AXIS = Axis("AUC", guide=0.5)


def discrimination(view: View) -> Section:
    settings = view.settings("evaluation")
    ages = "from {} to {} years ".format(*settings["ages"]) if "ages" in settings else ""
    controls = "is free of it then" if "at_risk" in view.table("auc")["sampling"] else "never does"
    section = Section(
        "auc",
        "AUC by disease",
        "The AUC is the chance that a person about to get a disease scores above one of the same sex and five-year age "
        f"band who {controls}; 0.5 is a coin toss. It is taken in {view.people_scored}, and averaged over the bands "
        f"{ages}that have enough cases. A gap hides the last months before the diagnosis from the model.",
        view.notes("auc", "age_sex_rates", "auc_published"),
    )
    results = view.by_model("auc").drop_nulls("auc")
    if results.filter(sex="both").is_empty():
        section.notes = view.why_empty("auc")
        section.find(Topic.HOW_GOOD, f"No disease has an AUC by sex and age band here. {section.notes[0]}")
        return section
    common, floor = common_aucs(view)
    means = mean_aucs(common)
    gap = results["gap_months"].sort()[0]
    _findings(section, view, common, means, floor)
    published = view.by_model("auc_published").filter(role=MAIN)
    section.add(
        _overview(results.filter(IS_SHOWN, sex="both", gap_months=gap), gap),
        _by_gap(means.filter(IS_SHOWN), floor),
        _means_table(means, floor),
        _by_chapter(common.filter(IS_SHOWN) if view.is_detailed else common.filter(IS_SHOWN, gap_months=gap), floor),
        _published(published if view.is_detailed else published.filter(sex="both", gap_months=gap)),
    )
    return section


def _findings(section: Section, view: View, common: pl.DataFrame, means: pl.DataFrame, floor: int) -> None:
    def scores(gap: int) -> str:
        return " and ".join(
            f"{estimate(row, 'mean_auc')} for {'age and sex alone' if row['role'] == AGE_SEX else row['label']}"
            for row in means.filter(IS_SHOWN, gap_months=gap).to_dicts()
        )

    if not (first := first_row(means, role=MAIN)):
        section.find(Topic.HOW_GOOD, "No disease has an AUC from every model, so the models cannot be compared.")
        return
    gap = first["gap_months"]
    nearest = common.filter(role=MAIN, gap_months=gap)
    hidden = f" and with {gap_words(gap)}" if gap else ""
    text = (
        f"In telling who will get a disease, among people of the same age and sex{hidden}, the mean AUC over "
        f"{diseases_of(nearest['code'], floor)} is {scores(gap)}; 0.5 is chance and 1 is perfect."
    )
    pairs = beside_baseline(common.filter(gap_months=gap), ["code"], "auc").drop_nulls("age_sex_auc")
    if pairs.height:
        text += f" Delphi is ahead for {(pairs['auc'] > pairs['age_sex_auc']).sum():,} of these {pairs.height:,}."
    both = nearest.join(common.filter(role=MAIN, gap_months=12), on="code")
    if gap < 12 and both.height:
        before, after = both["auc", "auc_right"].mean().row(0)
        text += " With the year before each diagnosis hidden, its mean "
        text += (
            f"is {after:.3f}."
            if both.height == nearest.height
            else f"goes from {before:.3f} to {after:.3f} in the {both.height:,} that still have an AUC."
        )
    section.find(Topic.HOW_GOOD, text)
    if floor < BAND_FLOORS[0]:
        section.find(
            Topic.CAUTION, f"No disease has {BAND_FLOORS[0]} cases in {view.people_scored}: AUCs are uncertain."
        )
    baseline = first_row(means, role=AGE_SEX, gap_months=gap)
    if baseline and baseline["mean_auc"] >= first["mean_auc"]:
        section.find(Topic.CAUTION, "On average, Delphi ranks people no better than their age and sex do.")
    elif first["mean_auc"] < NEAR_CHANCE:
        section.find(Topic.CAUTION, "On average, Delphi ranks people of one age and sex little better than chance.")
    beside = f"age and sex alone: {baseline['mean_auc']:.3f}" if baseline else ""
    section.headlines.append(Headline.of(first, "mean_auc", "mean AUC by age band", beside))


def _overview(nearest: pl.DataFrame, gap: int) -> Figure:
    rows = beside_baseline(nearest, ["code"], "auc").select(
        "code", "n_cases", "auc", "ci_low", "ci_high", "age_sex_auc"
    )
    by_cases = [
        Layer("points", "n_cases", "age_sex_auc", name="Age and sex"),
        Layer("points", "n_cases", "auc", name="Delphi"),
    ]
    panels = [
        Panel(Axis("Cases", "log"), AUC_AXIS, by_cases, "Against the number of cases"),
        Panel(
            Axis("AUC of age and sex"),
            Axis("AUC of Delphi"),
            [Layer("points", "age_sex_auc", "auc", name="Delphi")],
            "Against the baseline",
            has_diagonal=True,
        ),
    ]
    caption = f"Each point is a disease, with {gap_words(gap)}. Above the diagonal, Delphi is ahead."
    return Figure("auc", "AUC of every disease", caption, rows, panels)


def _by_gap(means: pl.DataFrame, floor: int) -> Figure:
    rows = means.select("gap_months", "n_diseases", "mean_auc", *_MEAN_INTERVAL, model="label")
    layer = Layer("line+points", "gap_months", "mean_auc", by="model", interval=_MEAN_INTERVAL)
    panel = Panel(Axis("Months hidden before the diagnosis"), Axis("Mean AUC", guide=0.5), [layer])
    caption = f"The mean over the diseases {having_cases(floor)} that have an AUC at that gap, with 95% intervals."
    if means["n_diseases"].n_unique() > 1:
        fewest, most = means["n_diseases"].sort().gather([0, -1])
        caption += f" That is from {fewest:,} to {most:,} of them, so the line's course is partly a change of diseases."
    return Figure("auc-by-gap", "AUC by gap", caption, rows, [panel], height=300)


def _means_table(means: pl.DataFrame, floor: int) -> Table:
    labels = means["label"].unique(maintain_order=True).to_list()
    rows = [
        [
            gap_words(gap["gap_months"][0]).capitalize(),
            count(gap["n_diseases"][0]),
            *(estimate(row, "mean_auc") for row in gap.to_dicts()),
        ]
        for gap in means.partition_by("gap_months")
    ]
    return Table(f"Mean AUC (95% CI) of the diseases {having_cases(floor)}", ["Gap", "Diseases", *labels], rows)


def _by_chapter(common: pl.DataFrame, floor: int) -> Figure:
    rows = common.select("gap_months", chapter_label("code"), "code", "n_cases", "auc", model="label")
    rows = in_order_of_chapters(rows).sort("gap_months", maintain_order=True)
    panel = Panel(AUC_AXIS, Axis(scale="category"), [Layer("box", "auc", "chapter", by="model")])
    caption = f"Each point is a disease {having_cases(floor)}. Boxes mark the median and quartiles."
    return Figure("auc-by-chapter", "AUC by ICD-10 chapter", caption, rows, [panel], GAP)


def _published(results: pl.DataFrame) -> Figure:
    table = pl.concat_str("publication", pl.col("variant").replace("", None), separator=", ", ignore_nulls=True)
    rows = results.select(table.alias("publication"), "sex", "gap_months", "code", "n_cases", "auc", "published_auc")
    layer = Layer("points", "published_auc", "auc", name="Delphi")
    return Figure(
        "auc-published",
        "Against published AUCs",
        "Each point is a disease. A published AUC comes from other people, and perhaps from another design.",
        rows.sort("publication", "sex", "gap_months", "code"),
        [Panel(Axis("Published AUC"), Axis("AUC here"), [layer], has_diagonal=True)],
        {"publication": "Publication", "sex": "Sex", **GAP},
    )
