"""What `lifecourse predict` is asked for, and what can be refused before any record is read."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from lifecourse.assets.errors import InputError
from lifecourse.assets.explain.people import VALUES_SCHEMA
from lifecourse.models.histories import DAYS_PER_YEAR

if TYPE_CHECKING:
    from lifecourse.models.delphi.model import Delphi

MAX_YEARS = 100
RISKS_SCHEMA = pa.schema(
    {
        "person_id": pa.string(),
        "age_days": pa.int32(),
        "horizon_years": pa.float64(),
        "outcome": pa.string(),
        "risk": pa.float32(),
        "reason": pa.string(),
    },
    metadata={"lifecourse_format_version": "2"},
)
# The columns that tell an earlier output, of any format, from a user's file.
_TELLING_COLUMNS = 5


@dataclass(frozen=True)
class Request:
    model: Path
    histories: Path
    output: Path
    years: Sequence[float]
    at: str | None
    outcomes: Sequence[str]
    source: str
    settings: Sequence[str]  # each KEY=VALUE
    futures: int
    device: str
    explanations: Path | None = None


def check_request(request: Request) -> None:
    if not all(1 / DAYS_PER_YEAR <= years <= MAX_YEARS for years in request.years):
        raise InputError(f"--years must be at least a day and at most {MAX_YEARS}.")
    if request.device not in ("auto", "cpu", "cuda"):
        raise InputError("--device must be auto, cpu or cuda.")
    if not request.histories.expanduser().exists():
        raise InputError(f"{request.histories}: there is no such folder. Give the folder with the people and events.")
    _check_output(request, request.output, "--output", RISKS_SCHEMA)
    if request.explanations:
        _check_output(request, request.explanations, "--explain", VALUES_SCHEMA)


def _check_output(request: Request, given: Path, option: str, schema: pa.Schema) -> None:
    output = given.expanduser().resolve()
    if output.is_dir() or output.suffix.lower() != ".parquet":
        raise InputError(f"{given}: give {option} the name of a file that ends in .parquet.")
    if output.exists() and output.is_relative_to(request.histories.expanduser().resolve()):
        with suppress(OSError, pa.ArrowException):
            if pq.read_schema(output).names[:_TELLING_COLUMNS] == schema.names[:_TELLING_COLUMNS]:
                return
        raise InputError(f"{given}: this would overwrite a file of the histories. Choose another {option}.")


def chosen_outcomes(request: Request, model: "Delphi") -> list[str]:
    known = {name.lower(): name for name in model.outcomes}
    names = [name.strip().lower() for text in request.outcomes for name in text.split(",") if name.strip()]
    if unknown := [name.upper() for name in names if name not in known]:
        raise InputError(
            f"{request.model}: the model has no rate for {', '.join(unknown)}. "
            "Give --outcome three-character codes of its vocabulary, or death."
        )
    return [known[name] for name in dict.fromkeys(names)] or list(model.outcomes)
