"""Parquet, SAS and Stata files as streams of Arrow batches."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, cast

import pyarrow as pa
import pyarrow.parquet as pq

from lifecourse.assets.files.table_file import TableFile

_CELLS_A_BATCH = 4_000_000
# Ids, codes and dates are ASCII, and Latin-1 decodes any byte of the other columns.
_SAS_ENCODING = "latin1"


def binary_header(file: TableFile) -> tuple[str, ...]:
    with _opened(file) as stream:
        if file.format == "parquet":
            return tuple(pq.read_schema(stream).names)
        reader = _pandas_reader(file, stream)
        return tuple(reader.column_names if file.format == "sas" else reader.variable_labels())


def arrow_batches(
    file: TableFile, names: Sequence[str], width: int, labelled: Collection[str] = (), rows: int | None = None
) -> Iterator[pa.Table]:
    """At least one batch, each of at most so many rows."""
    if file.format == "parquet":
        with _opened(file) as stream:
            parquet = pq.ParquetFile(stream, page_checksum_verification=True)
            yield from map(pa.table, parquet.iter_batches(rows or 65_536, columns=names))
            yield parquet.schema_arrow.empty_table().select(names)
        return
    is_empty = True
    labels = _value_labels(file, labelled) if labelled and file.format == "stata" else {}
    for frame in _frames(file, names, rows or max(1, _CELLS_A_BATCH // width)):
        is_empty = False
        for name, of_number in labels.items():
            plain = frame[name].map("{:.0f}".format, na_action="ignore")
            frame[name] = frame[name].map(of_number).astype("string").fillna(plain.astype("string"))
        yield _in_microseconds(pa.Table.from_pandas(frame[list(names)], preserve_index=False))
    if is_empty:
        yield pa.table({name: pa.array([], pa.string()) for name in names})


def _frames(file: TableFile, names: Sequence[str], rows: int) -> Iterator[Any]:
    """SAS only marks a deleted row, and pandas returns it. ReadStat does not, but cannot stream a file."""
    n_live = _readstat(file, metadataonly=True)[1].number_rows if file.format == "sas" else None
    with _opened(file) as stream:
        reader, n_read = _pandas_reader(file, stream, rows), 0
        if n_live is not None and n_live != reader.row_count:
            yield _readstat(file, usecols=list(names), dates_as_pandas_datetime=True)[0]
            return
        for frame in reader:
            n_read += len(frame)
            yield frame
    if n_live not in (None, n_read):
        raise file.damaged()


@contextmanager
def _opened(file: TableFile) -> Iterator[IO[bytes]]:
    """On a damaged file, these readers can raise any kind of error."""
    with file.open() as stream:
        try:
            yield stream
        except (LookupError, TypeError, AttributeError, ArithmeticError, AssertionError, UnicodeError):
            raise file.damaged() from None


def _value_labels(file: TableFile, names: Collection[str]) -> dict[str, dict[float, str]]:
    """Stata's `encode` numbers the ids of each file from 1, so only their labels can be joined."""
    _, about = _readstat(file, metadataonly=True)
    return {name: labels for name, labels in about.variable_value_labels.items() if name in names}


def _readstat(file: TableFile, **options: Any) -> tuple[Any, Any]:
    import pyreadstat

    with _opened(file) as stream:
        try:
            if file.format == "sas":
                return pyreadstat.read_sas7bdat(cast(Any, stream), encoding=_SAS_ENCODING, **options)
            return pyreadstat.read_dta(cast(Any, stream), **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError):
            raise file.damaged() from None


def _pandas_reader(file: TableFile, stream: IO[bytes], rows: int = 1) -> Any:
    import pandas as pd

    if file.format == "sas":
        return pd.read_sas(stream, format="sas7bdat", chunksize=rows, encoding=_SAS_ENCODING)
    return pd.read_stata(stream, chunksize=rows, convert_categoricals=False)


def _in_microseconds(table: pa.Table) -> pa.Table:
    """pandas changes the unit from batch to batch where a date is far off."""
    columns = [c.cast(pa.timestamp("us"), safe=False) if pa.types.is_timestamp(c.type) else c for c in table.columns]
    return pa.table(columns, names=table.column_names)
