"""Parquet, SAS and Stata files as streams of Arrow batches."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, cast

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lifecourse.assets.extract.files.table_file import TableFile

_CELLS_A_BATCH = 4_000_000


def binary_header(file: TableFile) -> tuple[str, ...]:
    with _opened(file) as stream:
        if file.format == "parquet":
            return tuple(pq.read_schema(stream).names)
        reader = _pandas_reader(file, stream)
        return tuple(reader.column_names if file.format == "sas" else reader.variable_labels())


def arrow_batches(
    file: TableFile, names: Sequence[str], width: int, labelled: Collection[str] = ()
) -> Iterator[pa.Table]:
    """At least one batch. Times keep the clock of their own zone, so that local midnight stays on its day."""
    labels = _value_labels(file, labelled) if labelled and file.format == "stata" else {}
    with _opened(file) as stream:
        if file.format == "parquet":
            parquet = pq.ParquetFile(stream, page_checksum_verification=True)
            yield _local_times(parquet.schema_arrow.empty_table().select(names))
            yield from (_local_times(pa.table(batch)) for batch in parquet.iter_batches(columns=names))
            return
        reader, rows = _pandas_reader(file, stream, max(1, _CELLS_A_BATCH // width)), 0
        for frame in reader:
            rows += len(frame)
            for name, of_number in labels.items():
                plain = frame[name].map("{:.0f}".format, na_action="ignore")
                frame[name] = frame[name].map(of_number).astype("string").fillna(plain.astype("string"))
            yield _local_times(pa.Table.from_pandas(frame[list(names)], preserve_index=False))
        if file.format == "sas" and rows != reader.row_count:
            raise file.damaged()
        if not rows:
            yield pa.table({name: pa.array([], pa.string()) for name in names})


@contextmanager
def _opened(file: TableFile) -> Iterator[IO[bytes]]:
    """On a damaged file, these readers stumble in whatever way their parser happens to."""
    with file.open() as stream:
        try:
            yield stream
        except (LookupError, TypeError, AttributeError, ArithmeticError, AssertionError, UnicodeError):
            raise file.damaged() from None


def _value_labels(file: TableFile, names: Collection[str]) -> dict[str, dict[float, str]]:
    """Stata's `encode` numbers the ids of each file from 1, so only their labels can be joined."""
    import pyreadstat

    with _opened(file) as stream:
        try:
            _, about = pyreadstat.read_dta(cast(Any, stream), metadataonly=True)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError):
            raise file.damaged() from None
    return {name: labels for name, labels in about.variable_value_labels.items() if name in names}


def _pandas_reader(file: TableFile, stream: IO[bytes], rows: int = 1) -> Any:
    import pandas as pd

    if file.format == "sas":
        # Ids, codes and dates are ASCII, and Latin-1 decodes any byte of the other columns.
        return pd.read_sas(stream, format="sas7bdat", chunksize=rows, encoding="latin-1")
    return pd.read_stata(stream, chunksize=rows, convert_categoricals=False)


def _local_times(table: pa.Table) -> pa.Table:
    """All in microseconds, for pandas changes the unit from batch to batch where a date is far off."""
    columns = [pc.local_timestamp(c) if getattr(c.type, "tz", None) else c for c in table.columns]
    columns = [c.cast(pa.timestamp("us"), safe=False) if pa.types.is_timestamp(c.type) else c for c in columns]
    return pa.table(columns, names=table.column_names)
