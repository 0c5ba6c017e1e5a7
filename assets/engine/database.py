"""DuckDB in memory, under the study's limits."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from lifecourse.assets.engine.manifest import digest
from lifecourse.sql import identifier, literal, query, scan_parquet

_ROW_GROUP_ROWS = 122_880  # as DuckDB writes them
MOST_IN_DICTIONARY = 8000
_saved_macros: list[bytes] = []  # a database that holds nothing else


def connect(spill_folder: Path, threads: int, memory_gb: float) -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(
        config={
            "threads": threads,
            "memory_limit": f"{int(memory_gb * 1000)}MB",
            "temp_directory": str(spill_folder),
            "preserve_insertion_order": False,
            "autoinstall_known_extensions": False,
        }
    )
    db.execute(f"SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = {sys.stderr.isatty()}")
    _define_macros(db)
    return db


def _define_macros(db: duckdb.DuckDBPyConnection) -> None:
    """From their SQL the first time. Later connections copy them, which takes a tenth as long."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "macros.duckdb")
        if _saved_macros:
            path.write_bytes(_saved_macros[0])
            db.execute(f"ATTACH {literal(path)} (READ_ONLY); COPY FROM DATABASE macros TO memory (SCHEMA)")
            db.execute("DETACH macros")
        else:
            db.execute(query("macros"))
            db.execute(query("cells"))
            db.execute(f"ATTACH {literal(path)} (BLOCK_SIZE 16384, STORAGE_VERSION 'latest')")
            db.execute("COPY FROM DATABASE memory TO macros (SCHEMA); DETACH macros")
            _saved_macros.append(path.read_bytes())


def set_variables(db: duckdb.DuckDBPyConnection, variables: Mapping[str, object]) -> None:
    for name, value in variables.items():
        db.execute(f"SET VARIABLE {name} = ?", [value])


def make_enums(db: duckdb.DuckDBPyConnection, table: str, *columns: str) -> None:
    """For the texts that a small table lends to millions of rows. Parquet gets the same text, but sooner."""
    for column in columns:
        texts = f"SELECT DISTINCT {column} FROM {table} WHERE {column} IS NOT NULL ORDER BY 1"
        if 0 < db.execute(f"SELECT count(*) FROM ({texts})").fetchall()[0][0] <= MOST_IN_DICTIONARY:
            db.execute(f"CREATE TYPE {table}_{column} AS ENUM ({texts})")
            db.execute(f"ALTER TABLE {table} ALTER {column} TYPE {table}_{column}")


def count_fates(db: duckdb.DuckDBPyConnection, rows: str) -> tuple[int, dict[str, int]]:
    """Of a table or a subquery: how many rows have no `drop_reason`, and how many have each."""
    dropped = dict(db.execute(f"SELECT drop_reason, count(*) FROM {rows} GROUP BY 1 ORDER BY 1").fetchall())
    return dropped.pop(None, 0), dropped


def write_in_parts(
    db: duckdb.DuckDBPyConnection, query: str, parts: Sequence[Mapping[str, object]], path: Path
) -> None:
    """One Parquet file from a run of the query for each set of variables. DuckDB cannot append to such a file."""
    with ExitStack() as stack:
        writer = None
        for variables in parts:
            set_variables(db, variables)
            try:
                with db.sql(query).to_arrow_reader(_ROW_GROUP_ROWS) as batches:
                    writer = writer or stack.enter_context(pq.ParquetWriter(path, batches.schema))
                    for batch in batches:
                        writer.write_batch(batch)
            except (OSError, pa.ArrowException) as error:
                if "Out of Memory" in str(error):  # Arrow passes on DuckDB's text, but not its type
                    raise MemoryError from None
                raise


def rows_and_content_hash(db: duckdb.DuckDBPyConnection, path: Path) -> tuple[int, str]:
    columns = [(name, kind) for name, kind, *_ in db.execute(f"DESCRIBE FROM {scan_parquet(path)}").fetchall()]
    # Hashing twice keeps two rows that swap a value from cancelling out in the sum.
    row_hash = f"hash(hash({', '.join(identifier(name) for name, _ in columns)}))"
    rows, total = db.execute(f"SELECT count(*), sum({row_hash}) FROM {scan_parquet(path)}").fetchall()[0]
    return rows, digest([columns, rows, str(total)])
