"""Delphi with default settings where a drug and a wandering measurement drive two diseases, and where nothing does.

    python benchmarks/record_effects.py FOLDER [PEOPLE]

The status is 1 if a target is missed.
"""

import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import polars as pl
from delphi_calibration import build, read
from sklearn.metrics import roc_auc_score

from lifecourse.simulator.worlds.wandering import (
    BY_DRUG,
    BY_MEASUREMENT,
    MONTH_DAYS,
    OPENS,
    WanderingPopulation,
    WanderingWorld,
)

# Mid-month, the latest prescription is two weeks old, as it is on average.
CUTOFF_MONTH, HORIZONS = 118, {1: 12, 5: 61}
CUTOFF = OPENS + timedelta(CUTOFF_MONTH * MONTH_DAYS + MONTH_DAYS // 2)
MOST_BEHIND_BEST, MOST_COST_OF_USELESS = 0.02, 0.005
STUDY = f"""[cohorts.c]
source = "events"
path = "extract"
cutoffs = [{CUTOFF}]
follow_up_end = {WanderingWorld().end}
[evaluation]
ages = [0, 150]
horizon_years = [1, 5]
longitudinal_gap_months = 0
[comparators]
outcomes = ["{BY_DRUG}", "{BY_MEASUREMENT}"]
"""


def tested(folder: Path, population: WanderingPopulation, more: str = "") -> pl.DataFrame:
    if not (folder / "extract").exists():
        (folder / "extract").mkdir(parents=True)
        population.people.write_parquet(folder / "extract" / "people.parquet")
        population.events.write_parquet(folder / "extract" / "events.parquet")
    (folder / "study.toml").write_text(STUDY + more)
    build(folder / "study.toml", "longitudinal_delphi")
    return read(folder / "out" / "c", "longitudinal_delphi")


def is_near_the_best(folder: Path, world: WanderingWorld) -> bool:
    population = WanderingPopulation(world)
    rows, out, are_met = tested(folder, population), folder / "out" / "c", []
    validation = read(out, "splits").filter(split="validation").select("person_id")
    print("| Disease | Years | Cases | AUC | The best | E/O | Expected over the best |\n|---|---|---|---|---|---|---|")
    for code in (BY_DRUG, BY_MEASUREMENT):
        for years, months in HORIZONS.items():
            own = {"outcome": code, "horizon_years": years}
            best = population.people.select("person_id", best=population.best_risk(code, CUTOFF_MONTH, months))
            people = read(out, "predictions_delphi").filter(**own).join(best, on="person_id")
            people = people.join(read(out, "labels").filter(**own), on="person_id", how="left")
            people = people.filter(pl.col("label").ne_missing("prevalent"))
            new = people.join(validation, on="person_id")
            auc, best_auc = (roc_auc_score(new["label"].is_not_null(), new[name]) for name in ("score", "best"))
            row = rows.filter(population="all", **own).row(0, named=True)
            ratio, to_best = row["expected_cases"] / row["n_cases"], people["score"].sum() / people["best"].sum()
            print(
                f"| {code} | {years} | {row['n_cases']:,} | {auc:.3f} | {best_auc:.3f} | {ratio:.2f} | {to_best:.2f} |"
            )
            are_met.append(auc > best_auc - MOST_BEHIND_BEST and 0.9 <= ratio <= 1.1)
    return all(are_met)


def useless_records_cost_little(folder: Path, world: WanderingWorld) -> bool:
    population = WanderingPopulation(replace(world, drug_ratio=1, ratio_per_sd=1, useless=9))
    with_records, without = (
        tested(folder, population, more).filter(population="validation").group_by("horizon_years").agg(pl.mean("auc"))
        for more in ("", '[delphi]\ninputs = ["diagnosis"]\n')
    )
    both = with_records.join(without, on="horizon_years", suffix="_without").sort("horizon_years")
    print("\nMean AUC with ten useless drugs and ten useless measurements, and without them:", *both.rows(), sep="\n")
    return bool((both["auc_without"] - both["auc"] < MOST_COST_OF_USELESS).all())


if __name__ == "__main__":
    scratch, world = Path(sys.argv[1]), WanderingWorld(int(sys.argv[2]) if len(sys.argv) > 2 else 30_000, useless=2)
    met = is_near_the_best(scratch / "effects", world)
    sys.exit(not (useless_records_cost_little(scratch / "null", replace(world, people=world.people // 3)) and met))
