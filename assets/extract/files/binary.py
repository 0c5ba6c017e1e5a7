"""Parquet, SAS and Stata files as streams of Arrow batches."""

from collections.abc import Iterator, Sequence
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lifecourse.assets.extract.files.table_file import TableFile

_CELLS_A_BATCH = 4_000_000


def binary_header(file: TableFile) -> tuple[str, ...]:
    with file.open() as stream:
        if file.format == "parquet":
            return tuple(pq.read_schema(stream).names)
        reader = _pandas_reader(file, stream)
        return tuple(reader.column_names if file.format == "sas" else reader.variable_labels())


def arrow_batches(file: TableFile, names: Sequence[str], width: int) -> Iterator[pa.Table]:
    """At least one batch. Times keep the clock of their own zone, so that local midnight stays on its day."""
    with file.open() as stream:
        if file.format == "parquet":
            parquet = pq.ParquetFile(stream)
            yield _local_times(parquet.schema_arrow.empty_table().select(names))
            yield from (_local_times(pa.table(batch)) for batch in parquet.iter_batches(columns=names))
            return
        reader, rows = _pandas_reader(file, stream, max(1, _CELLS_A_BATCH // width)), 0
        for frame in reader:
            rows += len(frame)
            yield pa.Table.from_pandas(frame[list(names)], preserve_index=False)
        if file.format == "sas" and rows != reader.row_count:
            raise file.damaged()
        if not rows:
            yield pa.table({name: pa.array([], pa.string()) for name in names})


def _pandas_reader(file: TableFile, stream: IO[bytes], rows: int = 1) -> Any:
    import pandas as pd

    if file.format == "sas":
        # Ids, codes and dates are ASCII, and Latin-1 decodes any byte of the other columns.
        return pd.read_sas(stream, format="sas7bdat", chunksize=rows, encoding="latin-1")
    return pd.read_stata(stream, chunksize=rows, convert_categoricals=False)


def _local_times(table: pa.Table) -> pa.Table:
    columns = [pc.local_timestamp(c) if getattr(c.type, "tz", None) else c for c in table.columns]
    return pa.table(columns, names=table.column_names)
