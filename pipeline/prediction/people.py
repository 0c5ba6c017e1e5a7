"""The people to predict for. Their files pass through the same readers and gates as a cohort's."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path

from duckdb import DuckDBPyConnection

from lifecourse.assets.engine.database import count_fates, scan_parquet
from lifecourse.assets.engine.publish import build_for_one_use
from lifecourse.assets.engine.step import Key, Step, study_cutoffs
from lifecourse.assets.engine.store import Store
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.steps import extract_steps
from lifecourse.assets.settings.base import parse_day
from lifecourse.assets.settings.cohort import Cohort
from lifecourse.assets.settings.sources import COHORT_TYPES
from lifecourse.assets.split.steps import split_steps
from lifecourse.assets.study import Study, load_study
from lifecourse.prediction.question import Question, toml_text
from lifecourse.sql import query

COHORT = "histories"
COHORT_SECTION = f"cohorts.{COHORT}"
ASKED = "person_id IN (FROM asked)"
_NO_RECORDS_YET = "is in the future, and the time until then would count as free of disease"

Sections = Mapping[str, Mapping[str, str]]  # of a study file, with each value as TOML


def study_of(question: Question, scratch: Path, of_model: Sections) -> Study:
    """A study of one cohort, cut at the day of the prediction, with the settings that the model needs."""
    at, path = question.option("at"), str(question.histories.expanduser().resolve())
    cohort = {"source": toml_text(question.source), "path": toml_text(path), "cutoffs": "[]", **question.settings}
    if question.at:
        try:
            day = parse_day(question.at)
        except ValueError as error:
            raise InputError(f"{at}: {error}.") from None
        if day > date.today():
            raise InputError(
                f"{at}: {day} {_NO_RECORDS_YET}. Give the last day of the records, and look ahead with "
                f"{question.option('years')}. If the dates are shifted, leave out {at} and give each person an "
                "exit_date."
            )
        cohort["cutoffs"] = f"[{day}]"
        if not cohort_type(question.source).has_own_exit_dates:
            cohort.setdefault("follow_up_end", day.isoformat())
    sections = {**of_model, COHORT_SECTION: {**cohort, **of_model.get(COHORT_SECTION, {})}}
    lines = (
        line
        for title, settings in sections.items()
        for line in (f"[{title}]\n", *(f"{toml_text(key)} = {value}\n" for key, value in settings.items()))
    )
    file = scratch / "study.toml"
    file.write_text("".join(lines), encoding="utf-8")
    try:
        return load_study(file)
    except InputError as error:
        cause = str(error).removeprefix(f"{file.resolve()}: ").removeprefix(COHORT_SECTION).lstrip(".: ")
        raise InputError(f"{'--source, --at or --set' if question.is_command else 'A keyword'}: {cause}") from None


def cohort_type(source: str) -> type[Cohort]:
    return COHORT_TYPES.get(source.strip().lower(), Cohort)


def read_people(study: Study, question: Question, db: DuckDBPyConnection) -> list[str]:
    """Make `asked`, and views of the tables that models read. Return the readers' notes and what they dropped."""
    (cutoff,), days = study_cutoffs(study, COHORT), study.cohorts[COHORT].cutoffs
    steps = (
        extract_steps(study, COHORT, for_prediction=True)[0],
        split_steps(study, COHORT, cutoff, for_prediction=True)[0],
    )
    choose_day = f"Give {question.option('at')} to choose the day"
    notes = [note.replace("Set follow_up_end", choose_day) for step in steps for note in read_step(study, step, db)]
    db.execute(query("prediction/macros"))
    db.execute(f"CREATE TABLE not_yet_known AS {query('prediction/not_yet_known')}")
    tokens = scan_parquet(Store(study.output).data(Key(COHORT, "sequences", cutoff)))
    db.execute(f"CREATE OR REPLACE VIEW sequences AS FROM {tokens} ANTI JOIN not_yet_known USING (person_id, token)")
    late = f"SELECT count(*) FROM {tokens} SEMI JOIN not_yet_known USING (person_id, token)"
    if n_late := db.execute(late).fetchall()[0][0]:
        notes.append(f"Left out {n_late:,} first occurrences: not yet known on the day of the prediction.")
    db.execute("SET VARIABLE day = ?::DATE", [days[0] if days else None])
    db.execute(f"CREATE TABLE askable AS {query('prediction/askable')}")
    db.execute("CREATE VIEW asked AS SELECT person_id FROM askable WHERE drop_reason IS NULL")
    if not db.execute("SELECT count(*) FROM diagnoses").fetchall()[0][0]:
        notes.append("No diagnosis was read, so everybody counts as free of all disease. If not so, check the events.")
    if study.cohorts[COHORT].has_calendar:
        _refuse_future_days(question, db)
    n_askable, fates = count_fates(db, "askable")
    if not n_askable:
        raise InputError(
            f"{question.histories}: nobody is alive and followed on the day. "
            f"Give an earlier one with {question.option('at')}."
        )
    return [*notes, *(f"Left out {count:,} people: {reason}." for reason, count in fates.items())]


def read_step(study: Study, step: Step, db: DuckDBPyConnection) -> list[str]:
    """Build a step, make views of its tables, and return its notes and what it dropped."""
    notes = []
    for key, manifest in build_for_one_use(study, step).items():
        db.execute(f"CREATE VIEW {key.table} AS FROM {scan_parquet(Store(study.output).data(key))}")
        notes += manifest.notes
        for flow in manifest.flows:
            dropped = ((why, n) for why, n in flow.dropped.items() if n and not why.startswith("repeat"))
            notes += [f"Left out {n:,} {flow.unit} of {flow.step}: {why}." for why, n in dropped]
    return notes


def _refuse_future_days(question: Question, db: DuckDBPyConnection) -> None:
    db.execute("SET VARIABLE today = ?::DATE", [date.today()])
    if n_people := db.execute(query("prediction/future_days")).fetchall()[0][0]:
        raise InputError(
            f"The end of follow-up of {n_people:,} people {_NO_RECORDS_YET}. "
            f"Give the records' last day with {question.option('at')}."
        )
