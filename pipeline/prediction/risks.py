"""Risks, and their explanation, for people outside any study."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection
from tqdm import tqdm

from lifecourse.assets.delphi.sources import open_model
from lifecourse.assets.engine.database import connect
from lifecourse.assets.errors import InputError, UnexpectedError, without_values
from lifecourse.assets.explain.people import HIGHEST_RATES, VALUES_SCHEMA, explained_batches
from lifecourse.assets.split.histories import history_batches
from lifecourse.models.histories import DAYS_PER_YEAR, OUTCOME_GROUPS, Histories
from lifecourse.prediction.limits import REASONS, YEARS_PAST_TRAINING, age_limits_days, reasons_for_none, trained_ages
from lifecourse.prediction.people import read_people, study_of
from lifecourse.prediction.request import RISKS_SCHEMA, Request, check_request, chosen_outcomes
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.models.delphi.model import Delphi

_ROWS_AT_ONCE = 1_000_000
_UNKNOWN_CODES_NAMED = 10
_ASKED = "person_id IN (SELECT person_id FROM askable WHERE drop_reason IS NULL)"


def write_risks(request: Request) -> list[str]:
    """Write each file whole or not at all, and return what there is to say about them."""
    output = request.output.expanduser().resolve()
    explanations = request.explanations and request.explanations.expanduser().resolve()
    check_request(request)
    if explanations == output:
        raise InputError(f"{request.output}: the risks and their explanation need a file each. Change --explain.")
    try:
        model = open_model(request.model, request.device).at_latest_level()
        outcomes = chosen_outcomes(request, model)
        with _scratch_beside(output) as scratch, _scratch_beside(explanations or output) as aside:
            study = study_of(request, scratch)
            with closing(connect(scratch / "spill", study.run.machine_threads, study.run.memory_gb)) as db:
                notes = read_people(study, db)
                notes += _describe(request, model, db)
                n_people = _write(request, model, outcomes, db, scratch / "risks.parquet")
                if explanations:
                    notes.append(_explain(model, outcomes if request.outcomes else [], db, aside / "values.parquet"))
                    (aside / "values.parquet").replace(explanations)
            (scratch / "risks.parquet").replace(output)
        notes.append(f"Wrote the risks of {len(outcomes):,} outcomes for {n_people:,} people to {output}")
        return [*notes, f"Wrote their SHAP values to {explanations}"] if explanations else notes
    except (InputError, UnexpectedError):
        raise
    except Exception as error:
        safe = without_values(error, "predict")
    raise safe


@contextmanager
def _scratch_beside(output: Path) -> Iterator[Path]:
    """The system's temporary folder may be no place for health records."""
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".predict-", dir=output.parent) as name:
        yield Path(name)


def _describe(request: Request, model: "Delphi", db: DuckDBPyConnection) -> list[str]:
    fates = dict(db.execute("SELECT drop_reason, count(*) FROM askable GROUP BY ALL ORDER BY ALL").fetchall())
    if not fates.pop(None, 0):
        raise InputError(
            f"{request.histories}: nobody is alive and followed on the day. Give an earlier one with --at."
        )
    notes = [f"Left out {count:,} people: {reason}." for reason, count in fates.items()]
    db.register("vocabulary", pa.table({"token": model.vocabulary}))
    unknown = db.execute(query("prediction/unknown_codes")).fetchall()
    counts = [count for _, count in unknown]
    named = ", ".join(f"{code} ({count:,})" for code, count in unknown[:_UNKNOWN_CODES_NAMED])
    notes.append(
        f"Codes that the model does not know: {len(counts):,}, in {sum(counts):,} first occurrences"
        + (f", which were passed over. The commonest: {named}." if unknown else ".")
    )
    notes += _ages_note(request, model, db)
    if model.network.shape.is_published:
        notes.append(
            "This model has the published recipe, with no censoring or late entry: its risks are not calibrated."
        )
    if model.description.get("provenance", {}).get("is_simulated"):
        notes.append("This model was trained on simulated people: its risks say nothing about real ones.")
    if model.description.get("provenance", {}).get("is_synthetic"):
        notes.append("This model was trained on synthetic people, not on real records.")
    return notes


def _ages_note(request: Request, model: "Delphi", db: DuckDBPyConnection) -> list[str]:
    if not (ages := trained_ages(model)):
        return ["This model does not say at which ages it was trained. Use no risk for an age outside those."]
    too_far = f"exit_age_days / {DAYS_PER_YEAR} + {max(request.years)} > {ages[1] + YEARS_PAST_TRAINING}"
    beyond = f"SELECT count(*) FROM follow_up WHERE {_ASKED} AND (NOT {_of_trained_age(model)} OR {too_far})"
    if not (n_people := db.execute(beyond).fetchall()[0][0]):
        return []
    return [
        f"{n_people:,} people have null risks: the model was trained at ages {ages[0]:g} to {ages[1]:g}, and a "
        f"horizon may end {YEARS_PAST_TRAINING} years past those at most. The column reason says which applies."
    ]


def _of_trained_age(model: "Delphi") -> str:
    youngest, oldest = age_limits_days(trained_ages(model))
    return f"(exit_age_days BETWEEN {youngest} AND {oldest})"


def _write(request: Request, model: "Delphi", outcomes: list[str], db: DuckDBPyConnection, path: Path) -> int:
    ages = db.execute(f"SELECT exit_age_days FROM follow_up WHERE {_ASKED} ORDER BY person_id").fetchnumpy()
    age_days, done = np.asarray(ages["exit_age_days"]), 0
    batches = history_batches(db, _ASKED, batch_people=max(1, min(1024, _ROWS_AT_ONCE // len(outcomes))))
    with pq.ParquetWriter(path, RISKS_SCHEMA) as writer, tqdm(total=len(age_days), unit=" people", delay=5) as bar:
        for ids, histories in batches:
            for years in sorted(set(request.years)):
                their_ages = age_days[done : done + len(ids)]
                writer.write_table(_risks(model, ids, histories, their_ages, years, outcomes, request.futures))
            done += len(ids)
            bar.update(len(ids))
    return done


def _explain(model: "Delphi", outcomes: list[str], db: DuckDBPyConnection, path: Path) -> str:
    asked = f"{_ASKED} AND {_of_trained_age(model)}"
    (n_people,) = db.execute(f"SELECT count(*) FROM follow_up WHERE {asked}").fetchall()[0]
    with pq.ParquetWriter(path, VALUES_SCHEMA) as writer, tqdm(total=n_people, unit=" people", delay=5) as bar:
        for people, rows in explained_batches(db, model, asked, outcomes):
            writer.write_table(rows)
            bar.update(len(people))
    which = "the outcomes asked for" if outcomes else f"each person's {HIGHEST_RATES} highest"
    return f"SHAP explains the rates on the day, for {which}. It shows what the model uses, not causes."


def _risks(
    model: "Delphi",
    ids: pa.Array,
    histories: Histories,
    age_days: np.ndarray,
    years: float,
    outcomes: list[str],
    futures: int,
) -> pa.Table:
    from lifecourse.models.delphi.risks import steady_risks

    reasons = reasons_for_none(histories, age_days, years, outcomes, trained_ages(model))
    window = np.zeros((len(ids), len(OUTCOME_GROUPS)), dtype=np.float32)
    window[(reasons < 0).any(axis=1)] = years * DAYS_PER_YEAR
    risks = steady_risks(model, histories, age_days.astype(np.float32), window, [[o] for o in outcomes], futures)
    if not np.isfinite(risks).all():
        raise FloatingPointError("a risk is not a number")
    person, outcome = np.divmod(np.arange(risks.size), len(outcomes))
    columns = [ids.take(person), age_days[person], np.full(risks.size, years), pa.array(outcomes).take(outcome)]
    has_risk = reasons.ravel() < 0
    why_not = pa.array(REASONS).take(pa.array(reasons.ravel(), mask=has_risk))
    return pa.table([*columns, pa.array(risks.ravel(), mask=~has_risk), why_not], schema=RISKS_SCHEMA)
