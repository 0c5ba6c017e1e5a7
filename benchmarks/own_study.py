"""Delphi on the real people of the NAFLD cohort, beside a Cox model that is fitted apart from Lifecourse.

    python benchmarks/own_study.py DATA [--steps N]

DATA is the folder with nafld1.csv.gz, nafld2.csv.gz and nafld3.csv.gz. Each model runs with and without the laboratory
values, on the same split. Nothing is chosen on the validation people.
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd
import polars as pl
from lifelines import CoxPHFitter
from running import build, table

from lifecourse.commands.init import write_recipe

DAYS = 1826
OUTCOMES = {"death": [], "mace": ["MI", "stroke"]}  # the study's endpoints that count, besides death
STUDY = """
[outcomes]
mace = ["I21", "I63-I64", "death"]
[subgroups]
patients = { having = "K76" }
[evaluation]
horizon_years = [5]
[comparators]
learned = ["cox"]
clinical_scores = []
"""
BY_HAND = {"by_hand": False, "by_hand_labs": True}


def cox_by_hand(data: Path, validation: pd.Index, with_labs: bool) -> pd.DataFrame:
    """The five-year risks of the usual model: age, sex, earlier diagnoses and the latest values, from the raw files."""
    people, labs, events = (pd.read_csv(data / f"nafld{number}.csv.gz") for number in (1, 2, 3))
    people = people.set_index("id").query("futime > 0")
    earlier = events.query("days <= 0")
    table = people[["age", "male"]].join(pd.crosstab(earlier["id"], earlier["event"]).clip(upper=1)).fillna(0)
    is_train = ~table.index.isin(validation)
    if with_labs:
        known = labs.query("days <= 0 and test in ['hdl', 'sbp', 'smoke', 'fib4']").sort_values("days")
        values = people[["bmi"]].join(known.groupby(["id", "test"])["value"].last().unstack())
        values = values.clip(values[is_train].quantile(0.005), values[is_train].quantile(0.995), axis=1)
        table = table.join([values.fillna(values[is_train].mean()), values.isna().astype(int).add_suffix("_missing")])

    risks = []
    for outcome, endpoints in OUTCOMES.items():
        onset = events[events["event"].isin(endpoints)].groupby("id")["days"].min().reindex(people.index)
        is_case = (onset <= people["futime"]) | (people["status"] == 1)
        rows = table.drop(columns=endpoints).assign(days=onset.fillna(people["futime"]), is_case=is_case)
        rows["days"] = rows["days"].clip(upper=people["futime"])
        # With lifelines' full Newton steps, a rare disease can derail the fit.
        fitted_on, steps = rows[is_train & (rows["days"] > 0)], {"step_size": 0.1}
        model = CoxPHFitter(penalizer=0.001).fit(fitted_on, "days", "is_case", fit_options=steps)
        risk = 1 - model.predict_survival_function(rows[~is_train], times=[DAYS]).iloc[0]
        risks.append(pd.DataFrame({"person_id": risk.index, "outcome": outcome, "score": risk.to_numpy()}))
    return pd.concat(risks)


def run(folder: Path, recipe: str, comparators: list[str], delphi: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    given = "".join(f'[comparators.predictions.{name}]\npath = "{name}.parquet"\n' for name in comparators)
    (folder / "study.toml").write_text(f"{recipe}{STUDY}{given}[delphi]\n{delphi}", encoding="utf-8")
    start = time.perf_counter()
    build(folder, "longitudinal")
    print(f"Built in {time.perf_counter() - start:.0f} s", flush=True)
    results, pairs = (
        table(folder, name).filter(pl.col("outcome").is_in(OUTCOMES)) for name in ("longitudinal", "paired_auc")
    )
    return results, pairs.filter(model="delphi")


def show(title: str, results: pl.DataFrame, pairs: pl.DataFrame) -> None:
    print(f"\n{title}\n\n| Outcome | People | Model | Cases | AUC | Delphi less it | E/O | Slope |\n{'|---' * 8}|")
    keys = ["outcome", "population", "model"]
    differences = pairs.select("outcome", "population", pl.col("^.*difference.*$"), model="other_model")
    for row in results.join(differences, keys, "left").sort(keys, descending=[False, True, False]).to_dicts():
        cells = (
            "" if row[names[0]] is None else "{:.3f} ({:.3f} to {:.3f})".format(*map(row.get, names))
            for names in (
                ("weighted_auc", "weighted_ci_low", "weighted_ci_high"),
                ("auc_difference", "difference_low", "difference_high"),
                ("expected_over_observed", "ratio_low", "ratio_high"),
                ("calibration_slope", "calibration_slope_low", "calibration_slope_high"),
            )
        )
        print(f"| {' | '.join(map(row.get, keys))} | {row['n_cases']} | {' | '.join(cells)} |", flush=True)


def main(data: Path, steps: int | None, folder: Path) -> None:
    write_recipe(folder, "nafld")
    (folder / "extract").symlink_to(data.resolve())
    recipe, delphi = (folder / "study.toml").read_text(encoding="utf-8"), f"steps = {steps}\n" if steps else ""
    build(folder, "splits")
    validation = pd.Index(table(folder, "splits").filter(split="validation")["person_id"].cast(pl.Int64).to_numpy())
    for name, with_labs in BY_HAND.items():
        cox_by_hand(data, validation, with_labs).to_parquet(folder / f"{name}.parquet", index=False)

    show(
        "Delphi and cox without laboratory values", *run(folder, recipe, ["by_hand"], f'{delphi}inputs = ["diagnosis"]')
    )
    table(folder, "predictions_delphi").drop("why_missing").write_parquet(folder / "without_labs.parquet")
    results, pairs = run(folder, recipe, [*BY_HAND, "without_labs"], delphi)
    show("With them; without_labs is the Delphi above", results, pairs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--steps", type=int, help="of Delphi's training; by default it stops by itself")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(given.data, given.steps, Path(scratch))
