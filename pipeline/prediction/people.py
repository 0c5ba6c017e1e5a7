"""The people to predict for. Their files pass through the same readers and gates as a cohort's."""

import json
import os
import tomllib
from contextlib import suppress
from datetime import date
from pathlib import Path

from duckdb import DuckDBPyConnection

from lifecourse.assets.engine.database import scan_parquet
from lifecourse.assets.engine.publish import bring_up_to_date
from lifecourse.assets.engine.step import NO_CUTOFF, Key
from lifecourse.assets.engine.store import Store
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.steps import extract_steps
from lifecourse.assets.settings.base import parse_day, setting_name
from lifecourse.assets.settings.cohort import Cohort
from lifecourse.assets.settings.sources import COHORT_TYPES
from lifecourse.assets.split.steps import split_steps
from lifecourse.assets.study import Study, load_study
from lifecourse.prediction.request import Request
from lifecourse.sql import query

_COHORT = "histories"
_NO_RECORDS_YET = "is in the future, and the time until then would count as free of disease"


def study_of(request: Request, scratch: Path) -> Study:
    """A study of one cohort, cut at the day of the prediction."""
    cohort = {"source": _toml_text(request.source), "path": _toml_text(str(request.histories.expanduser().resolve()))}
    for text in request.settings:
        key, _, value = (part.strip() for part in text.partition("="))
        if not value or not setting_name(key).isidentifier() or "\n" in text:
            raise InputError(f"--set {text}: write it as KEY=VALUE, such as encoding=cp1252.")
        if setting_name(key) in ("source", "path", "cutoffs", "model"):
            raise InputError(f"--set {key}: predict has an argument of its own for this. See its --help.")
        cohort[setting_name(key)] = _toml_value(value)
    cohort["cutoffs"] = "[]"
    if request.at:
        try:
            day = parse_day(request.at)
        except ValueError as error:
            raise InputError(f"--at: {error}.") from None
        if day > date.today():
            raise InputError(
                f"--at: {day} {_NO_RECORDS_YET}. Give the last day of the records, and look ahead with --years. "
                "If the dates are shifted, leave out --at and give each person an exit_date."
            )
        cohort["cutoffs"] = f"[{day}]"
        if not COHORT_TYPES.get(request.source.strip().lower(), Cohort).has_own_exit_dates:
            cohort.setdefault("follow_up_end", day.isoformat())
    file = scratch / "study.toml"
    file.write_text(f"[cohorts.{_COHORT}]\n" + "".join(f"{k} = {v}\n" for k, v in cohort.items()), encoding="utf-8")
    try:
        return load_study(file)
    except InputError as error:
        cause = str(error).removeprefix(f"{file.resolve()}: ").removeprefix(f"cohorts.{_COHORT}").lstrip(".: ")
        raise InputError(f"--source, --at or --set: {cause}") from None


def _toml_text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _toml_value(value: str) -> str:
    """A value as typed at a shell: text needs no quotes, and a path starts at the working folder."""
    if os.path.exists(value):  # noqa: PTH110, as Path.exists raises for a long text
        return _toml_text(str(Path(value).resolve()))
    with suppress(tomllib.TOMLDecodeError):
        tomllib.loads(f"key = {value}")
        return value
    return _toml_text(value)


def read_people(study: Study, db: DuckDBPyConnection) -> list[str]:
    """Make the views `sequences`, `follow_up` and `askable`, and return the readers' notes and what they dropped."""
    store, cutoffs = Store(study.output), study.cohorts[_COHORT].cutoffs
    cutoff = cutoffs[0].isoformat() if cutoffs else NO_CUTOFF
    steps = (
        extract_steps(study, _COHORT, for_prediction=True)[0],
        split_steps(study, _COHORT, cutoff, for_prediction=True)[0],
    )
    step_of, notes = {key: step for step in steps for key in step.keys}, []
    for step in steps:
        bring_up_to_date(study, step, step_of)
    for manifest in filter(None, map(store.manifest, step_of)):
        notes += [note.replace("Set follow_up_end", "Give --at to choose the day") for note in manifest.notes]
        for flow in manifest.flows:
            dropped = ((why, n) for why, n in flow.dropped.items() if n and not why.startswith("repeat"))
            notes += [f"Left out {n:,} {flow.unit} of {flow.step}: {why}." for why, n in dropped]
    for key in (Key(_COHORT, "people"), Key(_COHORT, "diagnoses"), Key(_COHORT, "follow_up", cutoff)):
        db.execute(f"CREATE VIEW {key.table} AS FROM {scan_parquet(store.data(key))}")
    db.execute(f"CREATE TABLE not_yet_known AS {query('prediction/not_yet_known')}")
    tokens = scan_parquet(store.data(Key(_COHORT, "sequences", cutoff)))
    db.execute(f"CREATE VIEW sequences AS FROM {tokens} ANTI JOIN not_yet_known USING (person_id, token)")
    late = f"SELECT count(*) FROM {tokens} SEMI JOIN not_yet_known USING (person_id, token)"
    if n_late := db.execute(late).fetchall()[0][0]:
        notes.append(f"Left out {n_late:,} first occurrences: not yet known on the day of the prediction.")
    db.execute("SET VARIABLE day = ?::DATE", [cutoffs[0] if cutoffs else None])
    db.execute(f"CREATE TABLE askable AS {query('prediction/askable')}")
    if not db.execute("SELECT count(*) FROM diagnoses").fetchall()[0][0]:
        notes.append("No diagnosis was read, so everybody counts as free of all disease. If not so, check the events.")
    if study.cohorts[_COHORT].has_calendar:
        _refuse_future_days(db)
    return notes


def _refuse_future_days(db: DuckDBPyConnection) -> None:
    db.execute("SET VARIABLE today = ?::DATE", [date.today()])
    if n_people := db.execute(query("prediction/future_days")).fetchall()[0][0]:
        raise InputError(
            f"The end of follow-up of {n_people:,} people {_NO_RECORDS_YET}. Give the records' last day with --at."
        )
