"""The section on the longitudinal test."""

from functools import partial

import polars as pl
from matplotlib.figure import Figure as Canvas

from lifecourse.assets.disease_names import disease_name
from lifecourse.assets.report.comparators import compared_table, left_out_table
from lifecourse.assets.report.comparison import (
    case_floor,
    having_cases,
    shared,
    shown_models,
    side_by_side,
    with_labels,
)
from lifecourse.assets.report.drawing import BLUE, GUIDE, colour_of, draw, plain_log_ticks
from lifecourse.assets.report.parts import Section, Table, count, counted, decimal, with_interval
from lifecourse.assets.report.stored import Stored

CASE_FLOORS = (25,)
_IS_CODE = pl.col("outcome").str.contains("^([A-Z][0-9][0-9A-Z]|CXX)$")


def longitudinal(stored: Stored) -> Section:
    study = stored.build.study
    settings = study.evaluation
    section = Section(
        "Longitudinal test",
        f"For people aged {settings.ages[0]} to {settings.ages[1]} at the cut-off, each model predicts from what was "
        f"known then. The outcome window opens {counted(settings.longitudinal_gap_months, 'month')} later. People who "
        "have the disease by then are left out, and people who are lost during the window are never controls. Ages and "
        "sexes are pooled, so these AUCs are not comparable with those by band.",
        notes=stored.notes(*stored.named("longitudinal")),
    )
    results = stored.read("longitudinal")
    if results.is_empty():
        section.method = ""
        section.findings += stored.notes("longitudinal")[:1]
        return section
    results, coverage = with_labels(results, study.delphi.seeds[0]), stored.read("comparator_coverage")
    is_comparator = pl.col("model").is_in(coverage["model"].to_list())
    for horizon in results["horizon_years"].unique().sort():
        here, window = results.filter(horizon_years=horizon), f"{horizon}-year window"
        # Comparators cover few outcomes and not everyone, so they stay out of the means over diseases.
        if not (of_all_diseases := here.filter(~is_comparator)).is_empty():
            _add_horizon(section, stored, of_all_diseases, window)
        section.blocks += compared_table(stored, here, is_comparator, window)
    section.blocks += left_out_table(coverage)
    return section


def _add_horizon(section: Section, stored: Stored, results: pl.DataFrame, window: str) -> None:
    everyone = results.filter(population="all")
    codes = shared(results.filter(_IS_CODE), ["population", "outcome"])
    ranked = codes.filter(pl.col("auc").is_not_null())
    floor = case_floor(ranked.filter(population="all"), CASE_FLOORS)
    common = ranked.filter(pl.col("n_cases").max().over("outcome") >= floor)
    by = ["population", "label"]
    totals = codes.group_by(by, maintain_order=True).agg(pl.col("n_cases", "expected_cases").sum())
    means = common.group_by(by).agg(pl.col("auc", "average_precision").mean(), n=pl.len())
    summary = totals.join(means, on=by, how="left", maintain_order="left").sort("population", maintain_order=True)
    summary = summary.with_columns(
        ratio=pl.when(pl.col("n_cases") > 0).then(pl.col("expected_cases") / pl.col("n_cases"))
    )

    if not (drawn := common.filter(population="all")).is_empty():
        section.findings.append(_finding(summary.filter(population="all").to_dicts(), floor, window))
        caption = (
            f"The {window}, in all people. Each point is a disease {having_cases(floor)}; dashed lines mark equality."
        )
        section.blocks.append(draw(stored, caption, 4.2, partial(_panels, drawn)))
    if not summary.is_empty():
        section.blocks.append(
            Table(
                f"The {window}: cases summed over all diseases, and means over those {having_cases(floor)} in all",
                ["People", "Model", "Cases", "Expected / observed", "Diseases", "Mean AUC", "Mean average precision"],
                [
                    [
                        *(
                            row["population"].capitalize(),
                            row["label"],
                            count(row["n_cases"]),
                            decimal(row["ratio"], 2),
                        ),
                        *(count(row["n"] or 0), decimal(row["auc"]), decimal(row["average_precision"])),
                    ]
                    for row in summary.to_dicts()
                ],
                text_columns=2,
            )
        )
    with_cases = everyone.filter(_IS_CODE & (pl.col("n_cases") > 0))
    tables = [
        _outcome_table(f"Death and named outcomes in the {window}, all people", everyone.filter(~_IS_CODE), False),
        _outcome_table(f"Every disease with a case in the {window}, all people", with_cases, True),
    ]
    section.blocks += [table for table in tables if table.rows]


def _finding(rows: list[dict], floor: int, window: str) -> str:
    first, last = rows[0], rows[-1]
    text = (
        f"In the longitudinal test ({window}, all people), {first['label']} expected "
        f"{count(first['expected_cases'])} new diagnoses "
        f"and {count(first['n_cases'])} were seen, a ratio of {first['ratio']:.2f}. Its mean AUC over "
        f"{counted(first['n'], 'disease')} {having_cases(floor)} is {first['auc']:.3f}"
    )
    text += f", against {last['auc']:.3f} for {last['label'].lower()} alone." if len(rows) > 1 else "."
    return text if floor > 1 else f"{text} No disease has {CASE_FLOORS[0]} cases, so these figures are uncertain."


def _outcome_table(caption: str, results: pl.DataFrame, folded: bool) -> Table:
    rows = []
    for counts, each in side_by_side(results, "outcome"):
        of_models = [row for row in each if row]
        cells = [
            (row["label"], decimal(row["expected_cases"], 1), with_interval(row), decimal(row["average_precision"]))
            for row in of_models
        ]
        labels, *measures = ("\n".join(lines) for lines in zip(*cells, strict=True))
        people = (count(counts[column]) for column in ("n_people", "n_censored", "n_cases"))
        rows.append([disease_name(counts["outcome"]), *people, labels, *measures])
    header = ["Outcome", "People", "Censored", "Cases", "Model", "Expected", "AUC (95% CI)", "Average\nprecision"]
    return Table(caption, header, rows, folded=folded)


def _panels(common: pl.DataFrame, canvas: Canvas) -> None:
    models = shown_models(common)
    cases, *others = canvas.subplots(1, len(models), squeeze=False)[0]
    for place, (model, label) in enumerate(models):
        points = common.filter(pl.col("expected_cases") > 0, label=label)
        style = {"color": colour_of(model), "label": label, "zorder": 3 - place}
        cases.scatter(points["n_cases"], points["expected_cases"], s=16, alpha=0.65, linewidths=0, **style)
    cases.set(xscale="log", yscale="log", xlabel="Observed cases", ylabel="Expected cases", title="Calibration")
    cases.legend(loc="upper left")
    for ranks in others:
        delphi, baseline = (common.filter(label=label).sort("outcome")["auc"] for _, label in models)
        ranks.scatter(baseline, delphi, s=16, alpha=0.65, linewidths=0, color=BLUE)
        ranks.set(xlabel=f"AUC of {models[1][1].lower()}", ylabel=f"AUC of {models[0][1]}", title="Discrimination")
    for axes in (cases, *others):
        ends = (*axes.get_xlim(), *axes.get_ylim())
        limits = (min(ends), max(ends))
        axes.plot(limits, limits, **GUIDE)
        axes.set(xlim=limits, ylim=limits)
    for axis in (cases.xaxis, cases.yaxis):
        plain_log_ticks(axis)
