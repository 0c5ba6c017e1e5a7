"""The one way from a question to its rows, for the command and for Python, and for Delphi and BEHRT."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from duckdb import DuckDBPyConnection

from lifecourse.assets.engine.database import connect
from lifecourse.assets.errors import InputError, without_values
from lifecourse.models.behrt.model import Behrt
from lifecourse.models.delphi.model import Delphi
from lifecourse.models.lineage import lineage
from lifecourse.prediction.next_visit import NextVisit
from lifecourse.prediction.people import read_people, study_of
from lifecourse.prediction.question import Question
from lifecourse.prediction.risks import Risks

Forecast = Risks | NextVisit


def forecast_of(model: Delphi | Behrt, question: Question) -> Forecast:
    return NextVisit(model, question) if isinstance(model, Behrt) else Risks(model, question)


@contextmanager
def scratch_in(folder: Path, remedy: str = "Choose another place for the output.") -> Iterator[Path]:
    """The system's temporary folder may be no place for health records."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".predict-", dir=folder)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. {remedy}") from None
    with scratch as name:
        yield Path(name)


@contextmanager
def asking(forecast: Forecast, question: Question, scratch: Path) -> Iterator[tuple[DuckDBPyConnection, list[str]]]:
    """A database from which the forecast can give its rows, and what there is to say about them."""
    try:
        study = study_of(question, scratch, forecast.settings)
        with closing(connect(scratch / "spill", study.run.machine_threads, study.run.memory_gb)) as db:
            notes = read_people(study, question, db)
            yield db, [*notes, *forecast.prepare(db, study), *_origin_notes(forecast.model)]
        return
    except Exception as error:
        safe = without_values(error, "predict")
    raise safe from None


def _origin_notes(model: Delphi | Behrt) -> Iterator[str]:
    own, *lenders = lineage(model.description.get("federation", model.description))
    if own.get("is_simulated"):
        yield "This model was trained on simulated people: its risks say nothing about real ones."
    elif any(lender.get("is_simulated") for lender in lenders):
        yield "This model was adapted from one of simulated people, so part of what it knows is made up."
    if own.get("is_synthetic"):
        yield "This model was trained on synthetic people, not on real records."
