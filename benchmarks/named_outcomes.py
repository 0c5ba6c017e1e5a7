"""Expected over observed cases of each kind of named outcome, for Delphi and the baseline, on made-up people."""

import argparse
import sys
import tempfile
from datetime import date
from pathlib import Path

import polars as pl

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from protocol_world import OUTCOMES, protocol_world
from studies import DELPHI_ALONE, build, events_study, table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=12_000)
    parser.add_argument("--steps", type=int, default=400)
    arguments = parser.parse_args()
    sections = DELPHI_ALONE | {"delphi": {"steps": arguments.steps}, "outcomes": OUTCOMES, "run": {"threads": 1}}
    evaluation = {"horizon_years": [5], "longitudinal_gap_months": 0}
    with tempfile.TemporaryDirectory() as folder:
        cohort = {"cutoffs": [date(2016, 12, 31)], "washout_days": 0}
        study = events_study(Path(folder), *protocol_world(arguments.people), cohort, evaluation=evaluation, **sections)
        build(study, select=["longitudinal"])
        rows = table(study, "longitudinal").filter(pl.col("n_cases") > 0, population="all")
    with pl.Config(tbl_rows=-1, float_precision=3):
        print(rows.pivot("model", index=["outcome", "n_cases"], values=["expected_over_observed", "auc"]))


if __name__ == "__main__":
    main()
