"""Whether SHAP, the Cox model and the matched Nelson-Aalen ratio find the effects planted in a simulation.

    python benchmarks/explain_effects.py FOLDER [--people 60000] [--seed 0] [--effects-seed 0]

A FOLDER that holds a simulated UK Biobank extract is used as it is, and only stale tables are built. With
`--model BUNDLE`, nothing is trained. The pairs are named in a copy of the study file, explain.toml.
The status is 1 if a target is missed.
"""

import argparse
import math
import sys
import time
from itertools import permutations
from pathlib import Path

import numpy as np
import polars as pl
from delphi_calibration import build, read, simulate_for_diagnoses

from lifecourse.simulator.effects import FADING_PAIR, FIVEFOLD_PAIRS, HALF_LIFE_DAYS, UNRELATED_CODES

METHODS = {"SHAP": "shap", "Cox": "cox", "Nelson-Aalen": "nelson_aalen"}
UNRELATED_PAIRS = tuple(permutations(UNRELATED_CODES, 2))
PLANTED_FACTOR, UNRELATED_FACTOR, FADING_AT_ONSET = 1.5, 1.4, 8
# Seen to fade: the ratio of 0.1 to 1 years is at least this many times that of 10 to 20 years, which is near 1.
FADING_FACTOR = 2


def study_with_pairs(folder: Path, model: Path | None) -> Path:
    pairs = [list(pair) for pair in (*FIVEFOLD_PAIRS, FADING_PAIR, *UNRELATED_PAIRS)]
    text = (folder / "study.toml").read_text(encoding="utf-8")
    if model:
        text = text.replace("[cohorts.ukb]", f"[cohorts.ukb]\nmodel = '{model.resolve().as_posix()}'")
    (folder / "explain.toml").write_text(f"{text}\n[explain]\npairs = {pairs}\n", encoding="utf-8")
    return folder / "explain.toml"


def line(title: str, truth: float, row: dict) -> str:
    cells = []
    for method in METHODS.values():
        ratio, low, high = (row.get(f"{method}_{name}") for name in ("ratio", "ci_low", "ci_high"))
        cells.append("none" if ratio is None else f"{ratio:.2f}" + (f" ({low:.2f} to {high:.2f})" if low else ""))
    return f"| {title} | {truth:.2f} | {row['n_exposed_cases']:,} | {' | '.join(cells)} |"


def is_within(ratio: float | None, truth: float, factor: float) -> bool:
    return ratio is not None and abs(math.log(ratio / truth)) <= math.log(factor)


def judge(out: Path) -> list[str]:
    """Print the estimates, and return the targets missed."""
    checks, missed = read(out, "effect_checks"), []
    print(f"| Pair | Truth | Exposed cases | {' | '.join(METHODS)} |\n|---|---|---|---|---|---|")
    for pairs, truth, factor in ((FIVEFOLD_PAIRS, 5, PLANTED_FACTOR), (UNRELATED_PAIRS, 1, UNRELATED_FACTOR)):
        for token, outcome in pairs:
            row = checks.filter(token=token, outcome=outcome).row(0, named=True)
            print(line(f"{token} to {outcome}", truth, row))
            wrong = (name for name, method in METHODS.items() if not is_within(row[f"{method}_ratio"], truth, factor))
            missed += [f"{name}: {token} to {outcome}" for name in wrong]

    token, outcome = FADING_PAIR
    bands = read(out, "effect_checks_by_time").filter(pl.col("years_since_high") > 0, token=token, outcome=outcome)
    for row in bands.sort("years_since_low").iter_rows(named=True):
        low, high = row["years_since_low"], row["years_since_high"]
        truth = (FADING_AT_ONSET ** (0.5 ** (np.linspace(low, high) * 365.25 / HALF_LIFE_DAYS))).mean()
        print(line(f"{token} to {outcome}, years {low:g} to {high:g}", truth, row))
    curve = read(out, "effect_curves").filter(token=token, outcome=outcome)
    smoothed = dict(curve.sort("years_since").select("years_since", "nelson_aalen_ratio").iter_rows())
    print(
        "\nSmoothed, by years since:", ", ".join(f"{years}: {ratio:.2f}" for years, ratio in smoothed.items() if ratio)
    )
    early_and_late = {
        name: [bands.filter(years_since_low=low)[f"{method}_ratio"].item() for low in (0.1, 10)]
        for name, method in METHODS.items()
    } | {"the smoothed ratio": [smoothed.get(0.5), smoothed.get(14.5)]}
    for name, (early, late) in early_and_late.items():
        if not (early and late and early >= FADING_FACTOR * late):
            missed.append(f"{name}: the fading of {token} to {outcome}")
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--people", type=int, default=60_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effects-seed", type=int, default=0)
    parser.add_argument("--model", type=Path)
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    if not (folder / "study.toml").exists():
        simulate_for_diagnoses(folder, arguments.people, arguments.seed, effects_seed=arguments.effects_seed)
    study = study_with_pairs(folder, arguments.model)
    for table in ("sequences" if arguments.model else "delphi", "shap_effects", "effect_checks"):
        started = time.process_time()
        build(study, table)
        print(f"{time.process_time() - started:.0f} CPU seconds up to {table}", file=sys.stderr)
    if missed := judge(folder / "out" / "ukb"):
        sys.exit(f"\nMissed: {'; '.join(missed)}")
    print("\nEvery target is met.")


if __name__ == "__main__":
    main()
