"""Small studies, written and built in this process without Dagster."""

import csv
import json
import random
from datetime import date, timedelta
from pathlib import Path

import polars as pl

from lifecourse.assets.engine.upkeep import tidy_store
from lifecourse.assets.plan import Plan, build_in_turn
from lifecourse.assets.study import load_study

CODES = ["I10", "I219", "E119", "C449", "F03", "J45", "K21", "M17", "G309", "I639"]
# `random_population` has empty years, which are refused from 300 people on. Larger fixtures give their records' start.
ANY_COVERAGE = {"min_recording_share": 0}
# The tables of the step that reads an `events` extract.
READ_TOGETHER = {
    *("raw_people", "raw_diagnoses", "raw_records", "people", "diagnoses", "coverage"),
    *("drugs", "procedures", "measurements", "record_codes", "code_names"),
}
MAIN_RESULTS_ONLY = {name: {"enabled": False} for name in ("explain", "generate", "behrt")}
# The sections of the quickest study that reaches a report.
DELPHI_ALONE = {"delphi": {"steps": 3}, "comparators": {"learned": [], "clinical_scores": []}, **MAIN_RESULTS_ONLY}


def write_study(folder, cohorts, **sections):
    """`cohorts` maps each name to its settings; other keywords are sections, or `output`."""
    lines = [f"output = {_toml(sections.pop('output', 'out'))}"]
    for title, settings in (*((f"cohorts.{name}", c) for name, c in cohorts.items()), *sections.items()):
        lines += [f"[{title}]", *(f"{key} = {_toml(value)}" for key, value in settings.items())]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "study.toml").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder / "study.toml"


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return str(value) if isinstance(value, date) else json.dumps(str(value) if isinstance(value, Path) else value)


def build(study_file, until=None, select=()):
    """Do what `lifecourse run` does, raise the first error, and return the names of the tables whose steps ran."""
    study = load_study(study_file)
    tidy_store(study)
    plan = Plan(study)
    outcomes = list(build_in_turn(plan, plan.select(until, select)))
    for outcome in outcomes:
        if outcome.error:
            raise outcome.error
    return {key.table for outcome in outcomes if outcome.was_built for key in outcome.step.keys}


def table(study_file, name, cohort=None):
    """A table with all its cut-offs; of the study's first cohort by default."""
    study = load_study(study_file)
    paths = sorted((study.output / (cohort or next(iter(study.cohorts))) / name).rglob("*.parquet"))
    return pl.concat([pl.read_parquet(path, glob=False, hive_partitioning=False) for path in paths])


def dropped(study_file, step, cohort=None):
    """The attrition of one step, as counts by reason."""
    rows = table(study_file, "attrition", cohort).filter(step=step).filter(pl.col("reason") != "nothing dropped")
    return dict(rows.select("reason", "count").iter_rows())


def manifest_paths(output):
    """By the name of their table or folder, such as `c/auc/cutoff=none`."""
    roots = (output / "_manifests", output)
    return {p.parent.relative_to(root).as_posix(): p for root in roots for p in root.glob("[!._]*/**/manifest.json")}


def manifest(study_file, key):
    return json.loads(manifest_paths(load_study(study_file).output)[key].read_text())


def content_hashes(output):
    return {name: json.loads(path.read_text())["content_hash"] for name, path in manifest_paths(output).items()}


def write_csv(path, rows):
    """Rows are dicts, or sequences below a header."""
    if isinstance(rows[0], dict):
        names = list(dict.fromkeys(name for row in rows for name in row))
        rows = [names, *([row.get(name) for name in names] for row in rows)]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def random_population(n_people, seed=0):
    """People with ids from 7100000, and their events, up to the end of 2022."""
    draw = random.Random(seed)
    people, events = [], []
    for number in range(n_people):
        birth = date(1940, 1, 1) + timedelta(draw.randrange(11_000))
        death = date(2010, 1, 1) + timedelta(draw.randrange(4700)) if draw.random() < 0.2 else None
        person = {"person_id": str(7_100_000 + number), "sex": draw.choice(["female", "male"])}
        people.append({**person, "birth_date": birth, "death_date": death})
        for _ in range(draw.randrange(1, 9)):
            day = (death or date(2022, 12, 31)) - timedelta(draw.randrange(8000))
            events.append({"person_id": person["person_id"], "code": draw.choice(CODES), "date": day})
    return people, events


def events_study(folder, people, events, cohort=None, **sections):
    """A study of one `events` cohort named c, followed to the end of 2022 unless `cohort` says otherwise."""
    write_csv(folder / "extract" / "people.csv", people)
    write_csv(folder / "extract" / "events.csv", events)
    if 300 <= len(people) < 1000:
        sections["quality"] = ANY_COVERAGE | sections.get("quality", {})
    settings = {"source": "events", "path": "extract", "follow_up_end": date(2022, 12, 31), **(cohort or {})}
    return write_study(folder, {"c": {key: value for key, value in settings.items() if value is not None}}, **sections)
