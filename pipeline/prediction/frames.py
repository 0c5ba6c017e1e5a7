"""`model.predict`: from frames to a frame. They go through the same readers and checks as files do."""

import os
import sys
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from lifecourse.assets.errors import InputError
from lifecourse.models.behrt.model import Behrt
from lifecourse.models.delphi.model import Delphi
from lifecourse.prediction.forecast import asking, forecast_of, scratch_in
from lifecourse.prediction.question import USUAL_FUTURES, Question, toml_value

_NO_EVENTS = pa.schema({"person_id": pa.string(), "code": pa.string(), "date": pa.date32()})


class BadInputError(InputError, ValueError):
    """What a caller in Python gets for anything that they can mend."""


def predict_frames(
    model: Delphi | Behrt,
    people: Any,
    events: Any,
    years: float | Iterable[float] | None,
    at: date | str | None,
    outcomes: str | Iterable[str] | None,
    inputs: str | Iterable[str] | None,
    futures: int | None,
    work_folder: Path,
    settings: Mapping[str, object],
) -> Any:
    folder = Path("frames")
    try:
        with scratch_in(work_folder.expanduser().resolve(), "Give work_folder a folder that you can write in.") as work:
            folder = work / folder
            question = Question(
                folder,
                _horizons(years),
                at,
                [str(name) for name in _several(outcomes)],
                settings={key: toml_value(value) for key, value in settings.items() if value is not None},
                futures=USUAL_FUTURES if futures is None else futures,
                inputs=[str(name) for name in _several(inputs)],
                is_command=False,
            )
            forecast = forecast_of(model, question)
            folder.mkdir()
            pq.write_table(_arrow(people, "people"), folder / "people.parquet")
            their_events = _arrow(events, "events")
            pq.write_table(
                their_events if their_events.num_columns else _NO_EVENTS.empty_table(), folder / "events.parquet"
            )
            with asking(forecast, question, work) as (db, notes):
                rows = pa.concat_tables(forecast.rows(db))
    except InputError as error:
        raise BadInputError(_of_frames(str(error), folder)) from None
    for note in notes:
        print(_of_frames(note, folder), file=sys.stderr)
    if _library(people) == "pandas":
        return rows.to_pandas()
    import polars as pl

    return pl.from_arrow(rows)


def _several(given: Any) -> list[Any]:
    return (
        [] if given is None else list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    )


def _horizons(years: object) -> list[float]:
    try:
        return [float(each) for each in _several(years)]
    except (TypeError, ValueError):
        raise InputError("`years` must be numbers, as in years=[1, 5].") from None


def _library(frame: object) -> str | None:
    names = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(frame).__mro__}
    return next((library for library, name in names if name in ("DataFrame", "LazyFrame")), None)


def _arrow(frame: Any, name: str) -> pa.Table:
    if _library(frame) == "polars":
        table = frame.lazy().collect().to_arrow()
    elif _library(frame) == "pandas":
        frame = frame.reset_index([level for level in frame.index.names if level and level not in frame.columns])
        columns = [_pandas_column(column) for _, column in frame.items()]
        table = pa.Table.from_arrays(columns, list(map(str, frame.columns)))
    else:
        raise InputError(f"`{name}` must be a Polars or a pandas DataFrame, and is a {type(frame).__name__}.")
    if twice := [column for column in table.column_names if table.column_names.count(column) > 1]:
        raise InputError(f"`{name}` has two columns called {twice[0]}. Keep one.")
    return table


def _pandas_column(column: Any) -> pa.Array:
    """A column of mixed objects, or of none, is read as text."""
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array(column.astype("string"), from_pandas=True)
    is_period = str(column.dtype).startswith("period")
    return pa.array(column.astype("string"), from_pandas=True) if is_period or array.null_count == len(array) else array


def _of_frames(text: str, folder: Path) -> str:
    """A message names the frames, and not their working copies."""
    text = text.replace(f"{folder}{os.sep}", "").replace(str(folder), "`people` and `events`")
    return text.replace("people.parquet", "`people`").replace("events.parquet", "`events`")
