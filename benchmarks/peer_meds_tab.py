"""Delphi beside MEDS-Tab's XGBoost, by way of the MEDS export, for death within five years of entry.

    python -m venv peer && peer/bin/pip install meds-tab
    python benchmarks/peer_meds_tab.py peer --people 20000     a simulated UK Biobank
    python benchmarks/peer_meds_tab.py peer --nafld DATA       the folder with the three files of the NAFLD cohort

Both learn from the same people. MEDS-Tab learns from those whose outcome is known, since a MEDS label has no censoring.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
from measuring import measure
from running import build, stored, table

from lifecourse.commands.init import write_recipe
from lifecourse.simulator import simulate

TASK = "death_5y"
SIMULATED = """[cohorts.ukb]
source = "ukb"
path = "extract"
follow_up_end = 2022-12-31
index = "entry"
"""
STUDY = """export_meds = true
[evaluation]
horizon_years = [5]
[comparators]
learned = ["cox"]
clinical_scores = []
"""
FEATURES = (
    "tabularization.window_sizes=[30d,365d,1825d,full]",
    "tabularization.aggs=[static/present,static/first,code/count]",
)


def reshard(folder: Path, inputs: Path) -> pl.DataFrame:
    """Write a shard for each split, as MEDS-Tab needs, and return the labels of the export.

    It gets no later events, which would only slow it. Version 0.2.0 has two faults that would make it a weak rival.
    It reads no value that has a time, so each latest value, and the age, is given as static. And it drops the last
    event of each day, so each day ends in a filler.
    """
    dataset = stored(folder, "meds")
    labels = pl.read_parquet(stored(folder, "meds_labels") / f"*/{TASK}/*.parquet", hive_partitioning=False)
    labels = labels.select("subject_id", "prediction_time", "boolean_value")
    # It scores only labelled people, and the weighted AUC needs the censored too. It learns nothing from held_out.
    tested = table(folder, "windows").select(
        subject_id=pl.col("person_id").cast(pl.Int64), prediction_time=pl.col("prediction_date").cast(pl.Datetime)
    )
    asked = pl.concat([labels, tested.join(labels, "subject_id", "anti").with_columns(boolean_value=False)])
    asked = asked.join(pl.read_parquet(dataset / "metadata/subject_splits.parquet"), "subject_id")

    events = pl.read_parquet(dataset / "data/*.parquet").join(asked, "subject_id")
    events = events.filter(pl.col("time").is_null() | (pl.col("time") <= pl.col("prediction_time")))
    years = ((pl.col("prediction_time") - pl.col("time")).dt.total_days() / 365.25).cast(pl.Float32)
    ages = events.filter(code="MEDS_BIRTH").with_columns(code=pl.lit("AGE"), numeric_value=years)
    values = (
        pl.concat([events.drop_nulls("numeric_value"), ages]).sort("time").unique(["subject_id", "code"], keep="last")
    )
    values = values.with_columns(time=pl.lit(None, events["time"].dtype), code="LATEST//" + pl.col("code"))
    events = events.with_columns(numeric_value=pl.lit(None, pl.Float32))
    days = pl.concat([events.drop_nulls("time"), ages.with_columns(time="prediction_time")]).unique(
        ["subject_id", "time"]
    )
    fillers = days.with_columns(code=pl.lit("FILLER"), numeric_value=pl.lit(None, pl.Float32))
    data = pl.concat([values, events, fillers]).sort("subject_id", "time", maintain_order=True)
    parts = {"data": data.select("split", *events.columns[:4]), "labels": asked.sort("subject_id")}
    for name, rows in parts.items():
        for (split,), shard in rows.partition_by("split", as_dict=True, include_key=False).items():
            shard.write_parquet(inputs / name / split / "0.parquet", mkdir=True)
    return labels


def run_meds_tab(peer: Path, inputs: Path, trials: int) -> tuple[Path, float]:
    """Its predictions for held_out, and its CPU seconds."""
    work, labels = inputs / "work", inputs / "labels"
    usual = (f"input_dir={inputs / 'data'}", f"output_dir={work}")
    search = (
        *("--multirun", f"task_name={TASK}", f"output_model_dir={work / 'models'}", "model_launcher=xgboost"),
        *(f"input_tabularized_cache_dir={work / 'tabularize'}", f"input_label_cache_dir={labels}"),
        *(f"hydra.sweeper.n_trials={trials}", "hydra.sweeper.n_jobs=1", "hydra.sweeper.sampler.seed=0"),
        # Its own range goes up to a million, where a small cohort has no code left.
        "tabularization.min_code_inclusion_count=10",
    )
    commands = (
        ("meds-tab-describe", *usual),
        ("meds-tab-tabularize-static", *usual, *FEATURES, f"input_label_dir={labels}"),
        ("meds-tab-tabularize-time-series", *usual, *FEATURES, f"input_label_dir={labels}"),
        ("meds-tab-model", *search, *usual, *FEATURES),
    )
    seconds = sum(measure(peer / "bin" / name, *arguments).cpu_seconds for name, *arguments in commands)
    return next(work.glob("models/*/best_trial/held_out_predictions.parquet")), seconds


def meds_evaluation_auc(peer: Path, labels: pl.DataFrame, folder: Path, model: str) -> float:
    risks = table(folder, f"predictions_{model}").filter(outcome="death")
    risks = risks.select(
        subject_id=pl.col("person_id").cast(pl.Int64),
        predicted_boolean_value=pl.col("score") > 0.5,
        predicted_boolean_probability="score",
    )
    path, results = folder / f"{model}_labelled.parquet", folder / f"{model}_results"
    labels.join(risks, "subject_id").write_parquet(path)
    measure(peer / "bin/meds-evaluation-cli", f"predictions_path={path}", f"output_dir={results}")
    return json.loads((results / "results.json").read_bytes())["samples_equally_weighted"]["roc_auc_score"]


def main(given: argparse.Namespace, folder: Path) -> None:
    if given.nafld:
        write_recipe(folder, "nafld")
        (folder / "extract").symlink_to(given.nafld.resolve())
    else:
        simulate("ukb", folder / "extract", given.people, 0)
    file = folder / "study.toml"
    text = (file.read_text(encoding="utf-8") if given.nafld else SIMULATED) + STUDY
    text += f"[delphi]\nsteps = {given.steps}\n" if given.steps else ""
    file.write_text(text, encoding="utf-8")
    build(folder, "meds", "meds_labels", "labels", "subgroup_members")
    seconds = {}
    for model in ("delphi", "cox"):
        start = time.process_time()
        build(folder, f"predictions_{model}")
        seconds[model] = time.process_time() - start

    labels = reshard(folder, folder / "peer")
    predictions, seconds["meds_tab"] = run_meds_tab(given.peer.absolute(), folder / "peer", given.trials)
    (folder / TASK).mkdir()
    predictions.rename(folder / TASK / "0.parquet")
    file.write_text(f'{text}[comparators.predictions.meds_tab]\npath = "{TASK}"\nscores = "rank"\n', encoding="utf-8")
    build(folder, "longitudinal")

    results, pairs = (table(folder, name).filter(outcome="death") for name in ("longitudinal", "paired_auc"))
    print(f"| Model | Weighted AUC | Delphi less it | Plain AUC | By meds-evaluation | CPU seconds |\n{'|---' * 6}|")
    for model, cost in seconds.items():
        row, theirs = results.filter(model=model).to_dicts()[0], meds_evaluation_auc(given.peer, labels, folder, model)
        pair = pairs.filter(model="delphi", other_model=model).select("^.*difference.*$").rows()
        difference = "{:.3f} ({:.3f} to {:.3f})".format(*pair[0]) if pair else ""
        print(f"| {model} | {row['weighted_auc']:.3f} | {difference} | {row['auc']:.6f} | {theirs:.6f} | {cost:.0f} |")
        if row["auc"] == 0.5:
            sys.exit(f"{model} gives everybody one score, so this is no comparison. Use more people or more trials.")
        if abs(row["auc"] - theirs) > 1e-9:
            sys.exit("meds-evaluation gives another AUC from the same predictions.")
    print(f"\n{row['n_cases']:,} deaths among {row['n_people']:,} people. Delphi's time covers every disease.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="a virtual environment with meds-tab")
    parser.add_argument("--nafld", type=Path)
    parser.add_argument("--people", type=int, default=20_000)
    parser.add_argument("--trials", type=int, default=20, help="of MEDS-Tab's search")
    parser.add_argument("--steps", type=int, help="of Delphi's training; by default it stops by itself")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), Path(scratch))
