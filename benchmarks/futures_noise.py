"""What the few futures of the longitudinal test cost in AUC, for a trained model.

.venv/bin/python benchmarks/futures_noise.py OUT/COHORT CUTOFF
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lifecourse import load_model
from lifecourse.assets.engine.database import connect, scan_parquet
from lifecourse.assets.split.histories import history_batches
from lifecourse.models.histories import cut_at

PEOPLE, TRUE_FUTURES, LEAST_RISK = 500, 48, 0.001


def expected_auc(score: NDArray, risk: NDArray) -> float:
    """The mean over diseases of a case's expected rank among everyone."""
    rank = score.argsort(axis=0).argsort(axis=0) / (len(score) - 1)
    return float(((rank * risk).sum(axis=0) / risk.sum(axis=0)).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("cutoff")
    given = parser.parse_args()
    part = f"cutoff={given.cutoff}"
    with tempfile.TemporaryDirectory() as spill, connect(Path(spill), 1, 2) as db:
        for table in ("sequences", "follow_up"):
            db.execute(f"CREATE VIEW {table} AS FROM {scan_parquet(given.cohort / table / part / 'data.parquet')}")
        _, people = next(history_batches(db, "split = 'validation'", PEOPLE))
    model, age_days = load_model(given.cohort / "delphi" / part), people.end_age_days.max(axis=1)
    people = cut_at(people, age_days)
    window = (age_days, 365, np.full((len(people), 3), 365, np.float32), [[name] for name in model.outcomes])
    truth = model.window_risks(replace(people, draw_key=people.draw_key + np.uint64(1)), *window, TRUE_FUTURES)
    chosen = (truth > 0).all(axis=0) & (truth.mean(axis=0) > LEAST_RISK)
    truth = truth[:, chosen]
    print("| Futures | Mean AUC | SD of the noise in log risk | Expected over true cases |\n|---|---|---|---|")
    print(f"| The truth | {expected_auc(truth, truth):.4f} | | |")
    for futures in (8, 4, 2):
        risk = model.window_risks(people, *window, futures)[:, chosen]
        noise, ratio = np.log(risk / truth).std(axis=0).mean(), risk.sum() / truth.sum()
        print(f"| {futures} | {expected_auc(risk, truth):.4f} | {noise:.3f} | {ratio:.3f} |")


if __name__ == "__main__":
    main()
