"""Calibration and AUC of the default Delphi on simulated UK Biobank cohorts, against their true hazards.

    python benchmarks/delphi_calibration.py FOLDER [--people 60000] [--seed 0] [--simulations 1]

Each cohort goes through the pipeline twice: to train and test, and again without lifestyle, with the same model.
"""

import argparse
import sys
import time
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from lifecourse.assets.plan import Plan, build_in_turn
from lifecourse.assets.study import load_study
from lifecourse.models.risk_sets import can_have
from lifecourse.models.tokens import OUTCOME_GROUPS, outcome_group
from lifecourse.simulator import simulate
from lifecourse.simulator.truth import true_rates

CUTOFF = date(2020, 6, 30)
FEWEST_CASES = 25
_NO_COMPARATORS = "\n[comparators]\nlearned = []\nclinical_scores = []\n"


def simulate_for_diagnoses(folder: Path, people: int, seed: int, **options: int) -> None:
    """A UK Biobank whose Delphi reads diagnoses and lifestyle alone. record_effects.py measures the other inputs."""
    simulate("ukb", folder, people, seed, **options)
    with (folder / "study.toml").open("a", encoding="utf-8") as file:
        file.write('[delphi]\ninputs = ["diagnosis"]\n')


def build(study_file: Path, *tables: str) -> None:
    plan = Plan(load_study(study_file))
    for outcome in build_in_turn(plan, plan.select(None, tables)):
        if outcome.error:
            sys.exit(str(outcome.error))


def read(out: Path, table: str) -> pl.DataFrame:
    return pl.read_parquet(next((out / table).rglob("data.parquet")), hive_partitioning=False)


def true_aucs(folder: Path, out: Path) -> pl.DataFrame:
    """Of the true rates at the cut-off, among the cases and controls of the longitudinal test."""
    windows, labels = read(out, "windows"), read(out, "labels")
    people = windows.join(read(out, "people"), on="person_id", maintain_order="left")
    sex = (people["sex"] == "male").to_numpy().astype(np.int64)
    truth, rows = true_rates(folder, date=CUTOFF, person_ids=windows["person_id"].to_list()), []
    for outcome, rates in zip(truth.outcomes, truth.rate_per_day.T, strict=True):
        label = windows.join(labels.filter(outcome=outcome), on="person_id", how="left", maintain_order="left")["label"]
        is_case = (label == "case").fill_null(False).to_numpy()
        is_whole = windows[f"{OUTCOME_GROUPS[outcome_group(outcome)]}_days"] == windows["window_days"]
        counts = (is_case | (label.is_null() & is_whole).to_numpy()) & can_have([outcome])[sex, 0]
        if is_case.sum() >= FEWEST_CASES:
            rows.append((outcome, roc_auc_score(is_case[counts], rates[counts])))
    return pl.DataFrame(rows, ["outcome", "true_auc"], orient="row")


def without_lifestyle(folder: Path, out: Path) -> Path:
    """The same people as an `events` cohort that has no lifestyle columns, and borrows the model."""
    folder.mkdir(exist_ok=True)
    read(out, "people").select(
        "person_id", "sex", pl.col("^(birth|records_start|entry|exit|death|.*_end)_date$")
    ).write_parquet(folder / "people.parquet")
    read(out, "diagnoses").select("person_id", "code", "date", "known_date").write_parquet(folder / "events.parquet")
    model = (out / "delphi" / f"cutoff={CUTOFF}").as_posix()
    text = f"[cohorts.ukb]\nsource = 'events'\npath = '.'\ncutoffs = [{CUTOFF}]\nmodel = '{model}'\n"
    (folder / "study.toml").write_text(text + _NO_COMPARATORS, encoding="utf-8")
    return folder / "study.toml"


def row(title: str, out: Path, truth: pl.DataFrame) -> str:
    rows = read(out, "longitudinal").filter(population="all").join(truth, on="outcome")
    delphi, cells = rows.filter(model="delphi"), []
    for part in (delphi.filter(pl.col("outcome") != "death"), delphi.filter(outcome="death")):
        cells.append(f"{part['expected_cases'].sum() / max(part['n_cases'].sum(), 1):.3f} ({part['n_cases'].sum():,})")
    aucs = (delphi["auc"], delphi["true_auc"], rows.filter(model="age_sex")["auc"])
    return f"| {title} | {len(delphi)} | {' | '.join([*cells, *(f'{np.mean(auc.to_numpy()):.4f}' for auc in aucs)])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--people", type=int, default=60_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--simulations", type=int, default=1, help="each has other people and other effects")
    arguments = parser.parse_args()
    print(
        "| Simulation | Outcomes | Expected / observed: diseases (cases) | Death | AUC | True hazards | Age and sex |"
    )
    print("|---|---|---|---|---|---|---|")
    for effects in range(arguments.simulations):
        folder = arguments.folder.resolve() / f"effects-{effects}"
        if not folder.exists():
            simulate_for_diagnoses(folder, arguments.people, arguments.seed + effects, effects_seed=effects)
            with (folder / "study.toml").open("a", encoding="utf-8") as file:
                file.write(_NO_COMPARATORS)
        out, started = folder / "out" / "ukb", time.process_time()
        build(folder / "study.toml", "longitudinal")
        print(f"{time.process_time() - started:.0f} CPU seconds from the extract to the test", file=sys.stderr)
        truth = true_aucs(folder, out)
        print(row(f"Effects {effects}", out, truth), flush=True)
        withheld = without_lifestyle(folder.with_name(f"{folder.name}-no-lifestyle"), out)
        build(withheld, "longitudinal")
        print(row(f"Effects {effects}, lifestyle withheld", withheld.parent / "out" / "ukb", truth), flush=True)


if __name__ == "__main__":
    main()
