"""A model of 40,000 simulated people, adapted to 2,000 whose register records less, beside a model of those alone.

python benchmarks/transfer.py FOLDER

The people are the simulator's for UK Biobank, as extracts of diagnoses. The small register misses 20% to 60% of them,
by chapter. Further people of that register are its `validation`. What is built stays in FOLDER, so a second run trains
only what has changed.
"""

import argparse
import json
import sys
import zlib
from pathlib import Path

import numpy as np
import polars as pl

from lifecourse.assets.engine.upkeep import tidy_store
from lifecourse.assets.plan import Plan, build_in_turn
from lifecourse.assets.study import load_study
from lifecourse.simulator import simulate

LENDER_PEOPLE, SMALL_PEOPLE = 40_000, 2_000
CUTOFF, FEWEST_CASES = "2020-06-30", 25
_COHORT = """
[cohorts.{name}]
source = "events"
path = "{path}"
cutoffs = [{cutoff}]
follow_up_end = 2022-12-31
"""


def write_extract(folder: Path, n_people: int, seed: int, is_small: bool) -> None:
    if (folder / "events.parquet").exists():
        return
    simulated = folder.with_name(f"{folder.name}-simulated")
    simulate("ukb", simulated, n_people, seed)
    people = pl.read_parquet(simulated / "truth" / "people.parquet").drop("centre")
    events = pl.read_parquet(simulated / "truth" / "first_occurrences.parquet").drop("age_days")
    if is_small:
        rng = np.random.default_rng(seed)
        people = people.with_columns(split=np.where(rng.permutation(len(people)) < SMALL_PEOPLE, "train", "validation"))
        recorded = [0.4 + 0.1 * (zlib.crc32(code[0].encode()) % 5) for code in events["code"]]
        events = events.filter(rng.random(len(events)) < recorded)
    folder.mkdir(parents=True, exist_ok=True)
    people.write_parquet(folder / "people.parquet")
    events.write_parquet(folder / "events.parquet")


def build(file: Path, text: str, *tables: str) -> None:
    file.write_text(text, encoding="utf-8")
    study = load_study(file)
    tidy_store(study)
    plan = Plan(study)
    for result in build_in_turn(plan, plan.select(tables=tables)):
        if result.error:
            sys.exit(str(result.error))


def lender_in(folder: Path) -> Path:
    write_extract(folder / "large", LENDER_PEOPLE, 1, is_small=False)
    build(folder / "large.toml", _COHORT.format(name="large", path="large", cutoff=CUTOFF), "delphi")
    return folder / "out" / "large" / "delphi"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--test-people", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=2, help="of the small register's people")
    parser.add_argument("--lender", type=Path, help="a bundle, in place of the model of 40,000")
    arguments = parser.parse_args()
    folder, small = arguments.folder.resolve(), f"small-{arguments.test_people}-{arguments.seed}"
    lender = arguments.lender.resolve() if arguments.lender else lender_in(folder)
    write_extract(folder / small, SMALL_PEOPLE + arguments.test_people, arguments.seed, is_small=True)

    text = f'output = "out-{small}"\n[evaluation]\ngap_months = [0]\nsubgroups = []\n'
    text += _COHORT.format(name="alone", path=small, cutoff=CUTOFF)
    for way in ("recalibrate", "finetune"):
        text += _COHORT.format(name=way, path=small, cutoff=CUTOFF)
        text += f'model = {json.dumps(str(lender))}\nadapt = "{way}"\n'
    models = {
        "The 2,000 alone": ("alone", "delphi"),
        "Borrowed": ("finetune", "delphi_borrowed"),
        "Recalibrated": ("recalibrate", "delphi"),
        "Fine-tuned": ("finetune", "delphi"),
    }
    wanted = (f"{cohort}/{table}_{model}" for cohort, model in models.values() for table in ("auc", "longitudinal"))
    build(folder / "small.toml", text, *wanted)

    def read(table: str, cohort: str, model: str) -> pl.DataFrame:
        return pl.read_parquet(folder / f"out-{small}" / cohort / f"{table}_{model}" / f"cutoff={CUTOFF}")

    common = pl.col("n_cases") >= FEWEST_CASES
    aucs = {name: read("auc", *model).filter(common, sex="both", gap_months=0) for name, model in models.items()}
    codes = list(set.intersection(*(set(rows["code"]) for rows in aucs.values())))
    print(f"| Model | Mean AUC of {len(codes)} outcomes | Expected cases | Observed | E/O |\n|---|---|---|---|---|")
    figures = {}
    for name, model in models.items():
        totals = read("longitudinal_totals", *model).filter(population="validation")
        expected, observed = totals.select("expected_cases", "n_cases").row(0)
        auc = aucs[name].filter(pl.col("code").is_in(codes))["auc"].mean()
        figures[name] = auc, expected / observed
        print(f"| {name} | {auc:.3f} | {expected:,.0f} | {observed:,} | {expected / observed:.2f} |")
    auc, ratio = figures["Fine-tuned"]
    sys.exit(not (0.9 <= ratio <= 1.1 and auc >= figures["The 2,000 alone"][0] + 0.02))


if __name__ == "__main__":
    main()
