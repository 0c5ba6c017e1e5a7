"""`lifecourse predict`: from a folder of histories to Parquet or CSV files."""

import csv
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow.csv import CSVWriter

from lifecourse.assets.engine.permissions import write_private_files
from lifecourse.assets.errors import InputError
from lifecourse.assets.explain.people import VALUES_SCHEMA
from lifecourse.assets.files.text import NOT_PLAIN_TEXT
from lifecourse.models.errors import ModelError
from lifecourse.prediction.forecast import asking, forecast_of, scratch_in
from lifecourse.prediction.loading import load_predictor
from lifecourse.prediction.question import Question
from lifecourse.prediction.risks import Risks

# The columns that tell an earlier output, of any format, from a user's file.
_TELLING_COLUMNS = 5


def write_predictions(
    model_path: Path, question: Question, output: Path, explanations: Path | None = None, device: str = "auto"
) -> list[str]:
    """Write each file whole or not at all, and return what there is to say about them."""
    output, explanations = output.expanduser().resolve(), explanations and explanations.expanduser().resolve()
    histories = question.histories.expanduser().resolve()
    if not histories.exists():
        raise InputError(f"{question.histories}: there is no such folder. Give the folder with the people and events.")
    if explanations == output:
        raise InputError(f"{output}: the risks and their explanation need a file each. Change --explain.")
    try:
        forecast = forecast_of(load_predictor(model_path, device), question)
    except ModelError as error:
        raise InputError(str(error)) from None
    _check_output(output, "--output", forecast.schema, histories)
    if explanations:
        _check_output(explanations, "--explain", VALUES_SCHEMA, histories)
        if not isinstance(forecast, Risks):
            raise InputError(f"{model_path}: only a Delphi model can be explained. Leave out --explain.")

    write_private_files()
    with ExitStack() as stack:
        scratch, aside = (stack.enter_context(scratch_in(path.parent)) for path in (output, explanations or output))
        with asking(forecast, question, scratch) as (db, notes):
            n_people = db.execute("SELECT count(*) FROM asked").fetchall()[0][0]
            _write(forecast.rows(db), forecast.schema, scratch / f"risks{output.suffix}")
            notes.append(f"Wrote the risks of {len(forecast.outcomes):,} outcomes for {n_people:,} people to {output}")
            if explanations and isinstance(forecast, Risks):
                _write(forecast.explanations(db), VALUES_SCHEMA, aside / explanations.name)
                (aside / explanations.name).replace(explanations)
                notes += [forecast.explanations_note, f"Wrote their SHAP values to {explanations}"]
        (scratch / f"risks{output.suffix}").replace(output)
    return notes


def _check_output(path: Path, option: str, schema: pa.Schema, histories: Path) -> None:
    if path.is_dir() or path.suffix.lower() not in (".parquet", ".csv"):
        raise InputError(f"{path}: give {option} the name of a file that ends in .parquet or .csv.")
    if path.exists() and path.is_relative_to(histories):
        with suppress(OSError, ValueError, csv.Error, pa.ArrowException):
            if _columns(path)[:_TELLING_COLUMNS] == schema.names[:_TELLING_COLUMNS]:
                return
        raise InputError(f"{path}: this would overwrite a file of the histories. Choose another {option}.")


def _columns(path: Path) -> list[str]:
    if path.suffix.lower() == ".parquet":
        return list(pq.read_schema(path).names)
    with path.open(encoding="utf-8", newline="") as file:
        return next(csv.reader(file), [])


def _write(tables: Iterable[pa.Table], schema: pa.Schema, path: Path) -> None:
    is_csv = path.suffix.lower() == ".csv"
    with (CSVWriter if is_csv else pq.ParquetWriter)(str(path), schema) as writer:
        for table in tables:
            writer.write_table(pa.table(list(map(_kept_as_text, table.columns)), schema=schema) if is_csv else table)


def _kept_as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_string(column.type):
        return column
    return pc.replace_substring_regex(column, f"^({NOT_PLAIN_TEXT})", r"'\1")
