"""The tables that put Delphi, the baseline and the comparators side by side."""

import polars as pl

from lifecourse.assets.disease_names import disease_name
from lifecourse.assets.evaluation.baseline import BASELINE
from lifecourse.assets.report.parts import MISSING, Table, count, decimal, model_label, with_interval
from lifecourse.assets.report.stored import Stored


def compared_table(stored: Stored, results: pl.DataFrame, is_comparator: pl.Expr, window: str) -> list[Table]:
    """`results` are the labelled rows of one horizon. Nothing if no comparator has any."""
    everyone = results.filter(population="all")
    shown = everyone.filter(is_comparator.any().over("outcome")).sort("outcome", is_comparator, maintain_order=True)
    if shown.is_empty():
        return []
    first = next(iter(everyone.filter(~is_comparator & (pl.col("model") != BASELINE)).to_dicts()), None)
    paired = {}
    if first:
        same = {column: first[column] for column in ("model", "seed", "population", "horizon_years")}
        pairs = stored.read("paired_auc").filter(**same).to_dicts()
        paired = {(pair["outcome"], pair["other_model"], pair["other_seed"]): pair for pair in pairs}

    rows, previous = [], None
    for row in shown.to_dicts():
        pair = paired.get((row["outcome"], row["model"], row["seed"]), {})
        name, previous = "" if row["outcome"] == previous else disease_name(row["outcome"]), row["outcome"]
        rows.append(
            [
                *(name, row["label"], count(row["n_people"]), count(row["n_cases"])),
                *(with_interval(row), decimal(row["average_precision"]), decimal(row["calibration_slope"], 2)),
                *(decimal(pair.get("auc")), _p_value(pair.get("p_value"))),
            ]
        )
    header = ["Outcome", "Model", "People", "Cases", "AUC (95% CI)", "Average\nprecision", "Calibration\nslope"]
    header += [f"AUC of {first['label'] if first else 'Delphi'},\nsame people", "p"]
    footnotes = [
        "Models that score different people cannot be compared by their own AUCs: use the last two columns. "
        "p is from DeLong's paired test, and is not corrected for the number of tests.",
        *(
            f"{label}: {notice}"
            for label, notice in shown.select("label", "notice").unique(maintain_order=True).rows()
            if notice
        ),
    ]
    return [Table(f"Models side by side in the {window}, all people", header, rows, 2, footnotes=footnotes)]


def left_out_table(coverage: pl.DataFrame) -> list[Table]:
    omissions = coverage.filter(pl.col("status") != "scored", pl.col("population").fill_null("all") == "all")
    rows = [
        [
            model_label(row["model"]),
            "Skipped" if row["status"] == "skipped" else f"{disease_name(row['outcome'])}, {row['horizon_years']}-year",
            row["reason"],
            *(count(row["n_people"]), count(row["n_cases"])),
        ]
        for row in omissions.to_dicts()
    ]
    header = ["Model", "Outcome", "Reason", "People", "Cases"]
    caption = "Comparators that were skipped, and people who were not scored"
    return [Table(caption, header, rows, 3, folded=True)] if rows else []


def _p_value(value: float | None) -> str:
    return MISSING if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"
