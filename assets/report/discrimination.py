"""The section on AUC by disease."""

from functools import partial
from textwrap import shorten

import polars as pl
from matplotlib.figure import Figure as Canvas

from lifecourse.assets.disease_names import chapter_name, disease_name
from lifecourse.assets.evaluation.auc import scores_everyone
from lifecourse.assets.report.comparison import (
    case_floor,
    having_cases,
    shared,
    shown_models,
    side_by_side,
    with_labels,
)
from lifecourse.assets.report.drawing import GUIDE, colour_of, draw, plain_log_ticks
from lifecourse.assets.report.parts import Section, Table, count, counted, decimal, with_interval
from lifecourse.assets.report.stored import Stored

CASE_FLOORS = (100, 25)
DISEASES_DRAWN = 25


def discrimination(stored: Stored) -> Section:
    study = stored.build.study
    settings = study.evaluation
    people = "everyone" if scores_everyone(study, stored.cohort) else "the validation people"
    section = Section(
        "AUC by disease",
        "The AUC is the chance that a person about to get a disease scores above one of the same sex and five-year age "
        f"band who never does; 0.5 is a coin toss. It is taken in {people}, and averaged over the bands from "
        f"{settings.ages[0]} to {settings.ages[1]} years that have {counted(settings.min_band_cases, 'case')} or more. "
        "A gap hides the last months before the diagnosis from the model.",
        notes=stored.notes(*stored.named("auc"), "age_sex_rates"),
    )
    results = stored.read("auc").filter(sex="both")
    if results.is_empty():
        section.findings.append("The cohort has too few cases for an AUC by sex and age band.")
        return section

    results = with_labels(results, study.delphi.seeds[0])
    gap = results["gap_months"].sort()[0]
    nearest, at_gap = results.filter(gap_months=gap), f"with a gap of {gap} months" if gap else "with no gap"
    paired = shared(results, ["code", "gap_months"])
    floor = case_floor(paired, CASE_FLOORS)
    paired = paired.filter(pl.col("n_cases") >= floor)
    means = paired.group_by("gap_months", "label", maintain_order=True).agg(pl.col("auc").mean(), n=pl.len())
    if paired.is_empty():
        section.findings.append("No disease has an AUC from every model, so the models cannot be compared.")
    else:
        section.findings += _findings(means, floor, people)
        caption = (
            f"Left: each point is a disease, {at_gap}. Right: the mean over the diseases {having_cases(floor)} "
            "that have an AUC at that gap."
        )
        section.blocks += [draw(stored, caption, 3.6, partial(_overview, nearest, means)), _means_table(means, floor)]

    diseases = side_by_side(nearest, "code")
    drawn, models = diseases[:DISEASES_DRAWN], shown_models(nearest)
    caption = f"The commonest diseases, {at_gap}, with 95% DeLong intervals. Cases at any age are in brackets."
    section.blocks.append(draw(stored, caption, 1.1 + 0.22 * len(drawn), partial(_forest, drawn, models)))
    if not (by_chapter := paired.filter(gap_months=gap)).is_empty():
        section.blocks.append(_chapter_table(by_chapter, f"the diseases {having_cases(floor)}, {at_gap}"))
    section.blocks.append(
        Table(
            f"Every disease, {at_gap} ({len(diseases):,})",
            ["Disease", "Cases at\nany age", "Cases\nscored", *(f"{label}:\nAUC (95% CI)" for _, label in models)],
            [
                [
                    disease_name(row["code"]),
                    count(row["n_cases"]),
                    count(row["n_cases_scored"]),
                    *map(with_interval, each),
                ]
                for row, each in diseases
            ],
            folded=True,
        )
    )
    return section


def _findings(means: pl.DataFrame, floor: int, people: str) -> list[str]:
    def scores(gap: int) -> str:
        rows = means.filter(gap_months=gap).to_dicts()
        ends = rows[:1] + rows[1:][-1:]
        return " and ".join(
            f"{row['auc']:.3f} for {row['label'].replace('Age and sex', 'age and sex alone')}" for row in ends
        )

    gaps = means["gap_months"].unique().sort().to_list()
    diseases = counted(means.filter(gap_months=gaps[0])["n"][0], "disease")
    hidden = f", with a gap of {gaps[0]} months," if gaps[0] else ""
    text = f"In {people}, the mean AUC over {diseases} {having_cases(floor)}{hidden} is {scores(gaps[0])}."
    if 12 in gaps[1:]:
        text += f" With the last year before diagnosis hidden, it is {scores(12)}."
    if floor < CASE_FLOORS[0]:
        text += f" No disease has {CASE_FLOORS[0]} cases, so these figures are uncertain."
    return [text]


def _means_table(means: pl.DataFrame, floor: int) -> Table:
    wide = means.pivot("label", index=["gap_months", "n"], values="auc").sort("gap_months")
    rows = [[f"{gap} months" if gap else "None", count(n), *map(decimal, aucs)] for gap, n, *aucs in wide.rows()]
    return Table(f"Mean AUC of the diseases {having_cases(floor)}", ["Gap", "Diseases", *wide.columns[2:]], rows)


def _chapter_table(paired: pl.DataFrame, which: str) -> Table:
    chapters = paired.with_columns(chapter=pl.Series(map(chapter_name, paired["code"])))
    means = chapters.group_by("chapter", "label", maintain_order=True).agg(
        pl.col("auc").mean(), n=pl.len(), first=pl.col("code").min()
    )
    wide = means.pivot("label", index=["first", "chapter", "n"], values="auc").sort("first")
    rows = [[chapter, count(n), *map(decimal, aucs)] for _, chapter, n, *aucs in wide.rows()]
    return Table(f"Mean AUC by ICD-10 chapter: {which}", ["Chapter", "Diseases", *wide.columns[3:]], rows, folded=True)


def _overview(nearest: pl.DataFrame, means: pl.DataFrame, canvas: Canvas) -> None:
    by_cases, by_gap = canvas.subplots(1, 2, width_ratios=(3, 2))
    gaps = means["gap_months"].unique().sort().to_list()
    for place, (model, label) in enumerate(shown_models(nearest)):
        points, line = nearest.filter(label=label), means.filter(label=label).sort("gap_months")
        style = {"color": colour_of(model), "label": label, "zorder": 3 - place}
        by_cases.scatter(points["n_cases"], points["auc"], s=14, alpha=0.6, linewidths=0, **style)
        by_gap.plot([gaps.index(gap) for gap in line["gap_months"]], line["auc"], marker="o", **style)
    by_cases.set(xscale="log", xlabel="Cases", ylabel="AUC", title="AUC against the number of cases")
    plain_log_ticks(by_cases.xaxis)
    by_gap.set_xticks(range(len(gaps)), map(str, gaps))
    by_gap.set(xlabel="Gap, months", ylabel="Mean AUC", title="Mean AUC by gap")
    for axes in (by_cases, by_gap):
        axes.axhline(0.5, **GUIDE)
    canvas.legend(handles=by_gap.get_legend_handles_labels()[0], loc="outside lower center", ncols=2)


def _forest(diseases: list[tuple[dict, list[dict | None]]], models: list[tuple[str, str]], canvas: Canvas) -> None:
    axes = canvas.subplots()
    for place, (model, label) in enumerate(models):
        found = [(line, row) for line, (_, each) in enumerate(diseases) if (row := each[place])]
        y = [line + 0.3 * (place - (len(models) - 1) / 2) for line, _ in found]
        auc, low, high = ([row[column] for _, row in found] for column in ("auc", "ci_low", "ci_high"))
        axes.hlines(y, low, high, color=colour_of(model), linewidth=1)
        axes.plot(auc, y, "o", markersize=4, color=colour_of(model), label=label)
    names = [f"{shorten(disease_name(row['code']), 58, placeholder='...')} ({row['n_cases']:,})" for row, _ in diseases]
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="AUC", ylim=(len(names) - 0.4, -0.6))
    axes.axvline(0.5, **GUIDE)
    axes.grid(axis="y", color="#eef1f4")
    axes.set_axisbelow(True)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
