"""BEHRT with default settings on simulated MIMIC-IV patients: the three ways, the baselines and pre-training.

    python benchmarks/behrt_accuracy.py SCRATCH [PATIENTS]

It ends with a non-zero status unless, at one visit, central beats both baselines, and federated is within 3 points of
central and above local. For reference it also scores a rule that counts each person's own earlier groups.
"""

import shutil
import sys
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
from measuring import measure

from lifecourse.assets.behrt.measures import Evaluator
from lifecourse.assets.behrt.people import read_people
from lifecourse.assets.codes.disease_groups import groups_of
from lifecourse.models.behrt.measures import frequencies
from lifecourse.models.behrt.visits import pooled
from lifecourse.simulator import simulate

ORDER = ("central", "federated", "local", "repeat_last", "frequency")
MOST_BEHIND_CENTRAL = 0.03


def stored(folder: Path, table: str) -> pl.DataFrame:
    return pl.read_parquet(folder / "out" / "mimic" / table / "cutoff=none" / "data.parquet", hive_partitioning=False)


def own_counts_precision(examples: pl.DataFrame, min_visits: int) -> float:
    db, groups = duckdb.connect(), tuple(groups_of("ccs"))
    db.register("behrt_examples", examples)
    people = read_people(db, groups)
    judge = Evaluator(people, min_visits, len(groups))
    shares = frequencies(pooled(people.clients("next_visit", min_visits, "auto")).fitting, len(groups))
    counts, visits = np.zeros(judge.labels.shape), judge.people
    for person, (first, given) in enumerate(zip(visits.first_visit, visits.given, strict=False)):
        for visit in range(first, first + given):
            held = visits.group[visits.first_group[visit] : visits.first_group[visit + 1]]
            counts[person, held[held >= 0]] += 1
    return float(judge.measure(counts + shares, 0).by_person[0].mean())


def print_tables(folder: Path) -> None:
    main, examples = stored(folder, "next_visit_summary").filter("is_main"), stored(folder, "behrt_examples")
    print(f"| Visits | Test people | {' | '.join(ORDER)} | Own counts |\n{'|---' * (len(ORDER) + 3)}|")
    for min_visits in main["min_visits"].unique().sort():
        rows = {row["training"]: row for row in main.filter(min_visits=min_visits).to_dicts()}
        cells = ["{average_precision:.3f} ({new_average_precision:.3f})".format(**rows[training]) for training in ORDER]
        reference = own_counts_precision(examples, min_visits)
        print(f"| {min_visits} | {rows['central']['n_people']:,} | {' | '.join(cells)} | {reference:.3f} |")
    print("\nAverage precision; in brackets, among new groups.\n")
    print("| Visits | Model | Pre-training | Against | Points | 95% interval |\n|---|---|---|---|---|---|")
    differences = stored(folder, "next_visit_differences").filter(~pl.col("against").is_in(ORDER[3:]))
    differences = differences.with_columns(pl.col("difference", "ci_low", "ci_high") * 100)
    for row in differences.sort("min_visits", "against", "pretraining", "pretraining_min_visits").to_dicts():
        line = "| {min_visits} | {training} | {pretraining}, {pretraining_min_visits} | {against} | {difference:+.1f} |"
        print((line + " {ci_low:+.1f} to {ci_high:+.1f} |").format(**row))


def missed_targets(folder: Path) -> list[str]:
    main = stored(folder, "next_visit_summary").filter("is_main", min_visits=1)
    score = dict(main.select("training", "average_precision").iter_rows())
    targets = {
        "central beats both baselines": score["central"] > max(score["repeat_last"], score["frequency"]),
        "federated is within 3 points of central": score["federated"] >= score["central"] - MOST_BEHIND_CENTRAL,
        "federated is above local": score["federated"] > score["local"],
    }
    return [target for target, is_met in targets.items() if not is_met]


if __name__ == "__main__":
    folder, patients = Path(sys.argv[1]) / "behrt_accuracy", int(sys.argv[2]) if len(sys.argv) > 2 else 20_000
    shutil.rmtree(folder, ignore_errors=True)
    simulate("mimic", folder, patients, 0)
    cost = measure(sys.executable, "-m", "lifecourse", "run", folder / "study.toml", "--select", "next_visit")
    print(f"{patients:,} simulated patients: {cost.seconds / 60:.1f} minutes, {cost.peak_gb:.2f} GB at the peak\n")
    print_tables(folder)
    if missed := missed_targets(folder):
        sys.exit(f"Not met: {'; '.join(missed)}")
