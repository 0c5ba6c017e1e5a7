"""Peak memory and time of the longitudinal test of 2 million made-up people and 1,256 diseases.

    python benchmarks/evaluation_longitudinal.py FOLDER [--scale 1] [--horizon 1]

The steps are the pipeline's own, from the stored tables to the checked results. A stand-in takes the model's place, so
no forward pass is timed. FOLDER needs about 12 GB at full scale; its extract and labels are kept for the next run.
"""

import argparse
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import duckdb
import numpy as np
from measuring import measure
from numpy.typing import NDArray

from lifecourse.assets.evaluation import steps
from lifecourse.assets.evaluation.scorers import Scorer
from lifecourse.assets.plan import Plan, build_in_turn
from lifecourse.assets.study import load_study
from lifecourse.models.histories import Histories
from lifecourse.models.risk_sets import target_days
from lifecourse.models.tokens import DEATH

PEOPLE, DISEASES, DIAGNOSES_PER_PERSON = 2_000_000, 1256, 20
CODES = [f"{letter}{number:02}" for letter in "ABCDEFGHIJKLM" for number in range(100)][:DISEASES]
DISEASES_IN_BASELINE = 3
RESULTS = ("longitudinal_delphi", "longitudinal")


class StandIn:
    """Risks that differ for every person and disease, since ties would make sorting easy."""

    outcomes = (*CODES, DEATH)

    def window_risks(
        self, histories: Histories, age_days: NDArray, gap_days: float, observed_days: NDArray, targets: Sequence
    ) -> NDArray[np.float32]:
        draws = np.random.default_rng(histories.draw_key[0]).random((len(histories), len(targets)), dtype=np.float32)
        return (draws * draws * 1e-5 + 1e-8) * target_days(observed_days, targets)


def write_extract(folder: Path, n_people: int, horizon: int) -> None:
    """Everyone is 50 to 79 at the cut-off. From then on, about 2% die and 2% leave each year."""
    (folder / "extract").mkdir(parents=True)
    db = duckdb.connect(config={"memory_limit": "2GB", "temp_directory": str(folder / "spill")})
    db.execute("CREATE MACRO draw(i, salt) AS md5_number_lower(salt || i) / pow(2, 64)")
    db.execute(
        f"""CREATE TABLE people AS SELECT i, 'p' || i AS person_id, if(i % 2, 'male', 'female') AS sex,
            DATE '1931-06-01' + (10000 * draw(i, 'birth'))::INTEGER AS birth_date,
            least(DATE '2011-01-01' + (9000 * draw(i, 'exit'))::INTEGER, DATE '2022-12-31') AS exit_date,
            if(exit_date < '2022-12-31' AND draw(i, 'death') < 0.5, exit_date, NULL) AS death_date
        FROM range({n_people}) AS numbers(i)"""
    )
    db.sql("SELECT * EXCLUDE (i) FROM people").to_parquet(str(folder / "extract" / "people.parquet"))
    db.sql(
        f"""SELECT person_id, {CODES}[1 + floor({DISEASES} * draw(100 * i + j, 'code') ** 2)::INTEGER] AS code,
            exit_date - (9000 * draw(100 * i + j, 'date'))::INTEGER AS date
        FROM people, range({DIAGNOSES_PER_PERSON}) AS numbers(j)"""
    ).to_parquet(str(folder / "extract" / "events.parquet"))
    cohort = "source = 'events'\npath = 'extract'\ncutoffs = [2010-12-31]\nfollow_up_end = 2022-12-31"
    text = (
        f"[cohorts.made_up]\n{cohort}\n[evaluation]\nhorizon_years = [{horizon}]\n[quality]\nmin_recording_share = 0\n"
    )
    (folder / "study.toml").write_text(text, encoding="utf-8")


def build(folder: Path, tables: Sequence[str]) -> None:
    stand_in = Scorer("stand_in", 0, "delphi", lambda _: StandIn(), ())
    with patch.object(steps, "scorers", lambda *_: [stand_in]), patch.object(steps, "comparators", lambda *_: []):
        plan = Plan(load_study(folder / "study.toml"))
    for outcome in build_in_turn(plan, plan.select(None, tables)):
        if outcome.error:
            sys.exit(str(outcome.error))


def scikit_learn_seconds(n_people: int, n_cases: int) -> float:
    """For one disease, with its arrays at hand: the plain and weighted AUC and average precision, and the deciles."""
    from sklearn.calibration import calibration_curve
    from sklearn.metrics import average_precision_score, roc_auc_score

    rng, is_case, start = np.random.default_rng(0), np.arange(n_people) < n_cases, time.perf_counter()
    for _ in range(DISEASES_IN_BASELINE):
        risk = rng.random(n_people, dtype=np.float32)
        for weight in (None, 1.0 + is_case):
            roc_auc_score(is_case, risk, sample_weight=weight)
            average_precision_score(is_case, risk, sample_weight=weight)
        calibration_curve(is_case, risk, n_bins=10, strategy="quantile")
    return (time.perf_counter() - start) / DISEASES_IN_BASELINE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1, help="the share of 2 million people")
    parser.add_argument("--horizon", type=int, default=1, choices=range(1, 11))
    parser.add_argument("--only-test", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.only_test:
        return build(arguments.folder, RESULTS)

    n_people = round(PEOPLE * arguments.scale)
    folder = arguments.folder.resolve() / f"{n_people}-people-{arguments.horizon}-years"
    if not (folder / "study.toml").exists():
        write_extract(folder, n_people, arguments.horizon)
    build(folder, ["labels", "sequences"])
    stored = folder / "out" / "made_up"
    for table in RESULTS:
        for manifest in (folder / "out" / "_manifests" / "made_up" / table).rglob("manifest.json"):
            manifest.unlink()
    cost = measure(sys.executable, __file__, folder, "--only-test")

    results = duckdb.read_parquet(str(next((stored / "longitudinal").rglob("data.parquet"))))
    sizes = "population, count(*), avg(n_people)::INTEGER, avg(n_cases)::INTEGER, count(calibration_slope)"
    rows = {population: rest for population, *rest in results.aggregate(sizes, "population").fetchall()}
    baseline = sum(outcomes * scikit_learn_seconds(people, cases + 1) for outcomes, people, cases, _ in rows.values())
    print(
        "| People | Outcomes | Calibrated | Peak GB | Seconds | CPU seconds | scikit-learn loop, extrapolated | Ratio |"
    )
    print("|---" * 8 + "|")
    print(
        f"| {n_people:,} | {rows['all'][0]:,} | {rows['all'][3]:,} | {cost.peak_gb:.2f} | {cost.seconds:.0f} "
        f"| {cost.cpu_seconds:.0f} | {baseline:.0f} | {cost.seconds / baseline:.2f} |"
    )


if __name__ == "__main__":
    main()
