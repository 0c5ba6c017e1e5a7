"""Generated incidence, the student and the privacy table of the default Delphi, on simulated UK Biobank people.

    python benchmarks/generate_accuracy.py FOLDER [--people 60000] [--seed 0]

FOLDER is simulated unless it holds a study.toml, and only what is stale in it is built. The status is 1 if a target
is missed. The synthetic cohort is as large as train, so that the student's loss of AUC is that of synthesis alone.
"""

import argparse
import sys
import time
from pathlib import Path

import polars as pl
from delphi_calibration import build, read, simulate_for_diagnoses

FEWEST_CASES, FEWEST_BAND_CASES, FEWEST_AUC_CASES = 500, 100, 100
MOST_ERROR, MOST_AUC_LOSS = 0.15, 0.03
MEAN_CASES = pl.mean_horizontal("n_cases", "n_generated")


def incidence_is_right(out: Path) -> bool:
    ratios = pl.concat(
        [read(out, "generated_rate_ratios"), read(out, "synthetic_rate_ratios").with_columns(start=pl.lit("cohort"))],
        how="diagonal",
    )
    common = ratios.filter(MEAN_CASES >= FEWEST_CASES, pl.col("code") != "death")
    errors = common.group_by("start").agg(diseases=pl.len(), median_error=(pl.col("rate_ratio") - 1).abs().median())
    bands = read(out, "generated_incidence").filter(MEAN_CASES >= FEWEST_BAND_CASES)
    band_error = (pl.col("generated_rate_per_year") / pl.col("rate_per_year") - 1).abs().median()
    table = errors.join(bands.group_by("start").agg(bands=pl.len(), in_bands=band_error), on="start", how="left")
    print(table.join(ratios.filter(code="death").select("start", death="rate_ratio"), on="start").sort("start"))
    return len(errors) == 3 and bool((errors["median_error"] < MOST_ERROR).all())


def lives_are_possible(out: Path) -> bool:
    folder = next((out / "synthetic_cohort").iterdir())
    people, events = (pl.read_parquet(folder / f"{name}.parquet") for name in ("people", "events"))
    late = len(events.join(people, on="person_id").filter(pl.col("date") > pl.col("death_date")))
    twice = len(events) - events.select("person_id", "code").n_unique()
    print(f"{len(people):,} synthetic people, {len(events):,} diagnoses: {late} after death, {twice} repeated")
    return not late and not twice


def student_is_close(out: Path) -> bool:
    rows = read(out, "synthetic_auc").filter(pl.col("n_cases") >= FEWEST_AUC_CASES, sex="both").drop_nulls()
    means = rows.group_by("gap_months").agg(pl.len(), pl.col("teacher_auc", "student_auc", "age_sex_auc").mean())
    print(means.sort("gap_months"))
    return len(means) > 0 and bool((means["teacher_auc"] - means["student_auc"] < MOST_AUC_LOSS).all())


def privacy_is_quiet(out: Path) -> bool:
    signs = read(out, "synthetic_privacy")
    print(signs.select("measure", "value", "by_chance", "z", "is_flagged"))
    return len(signs) > 0 and not signs["is_flagged"].any()


def print_outlook(out: Path) -> None:
    share = pl.col("n_hits").sum() / pl.col("n_cases").sum()
    hits = read(out, "generated_hits").group_by("model", from_year=(pl.col("years_ahead") - 1) // 5 * 5 + 1).agg(share)
    print(hits.sort("from_year", "model").pivot("model", index="from_year"))
    burden = read(out, "generated_burden").filter(outcome="all_diseases")
    burden = burden.filter(pl.col("grouping_name").is_in(["smoking", "alcohol", "bmi", "earlier_diseases"]))
    print(burden.select("grouping_name", "level", "n_people", pl.col("^.*rate_per_year$"), "expected_per_person"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--people", type=int, default=60_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    study, out = arguments.folder / "study.toml", arguments.folder / "out" / "ukb"
    if not study.exists():
        simulate_for_diagnoses(arguments.folder, arguments.people, arguments.seed)
        build(study, "splits")
        with study.open("a", encoding="utf-8") as file:
            file.write(f"[generate]\npeople = {len(read(out, 'splits').filter(split='train'))}\n")
    for table in ("auc", "generated_hits", "synthetic_cohort", "synthetic_auc"):
        started = time.process_time()
        build(study, table)
        print(f"{time.process_time() - started:.0f} CPU seconds up to {table}", file=sys.stderr)

    pl.Config(tbl_formatting="ASCII_MARKDOWN", tbl_rows=-1, tbl_width_chars=160, float_precision=3)
    pl.Config(tbl_hide_column_data_types=True, tbl_hide_dataframe_shape=True)
    print_outlook(out)
    targets = (incidence_is_right, lives_are_possible, student_is_close, privacy_is_quiet)
    if missed := [target.__name__ for target in targets if not target(out)]:
        sys.exit(f"Missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
