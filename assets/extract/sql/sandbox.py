"""Where the queries run: a database of their own, which holds the extract's views and can open no other file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache, partial
from pathlib import Path

import duckdb

from lifecourse.assets.errors import InputError, is_full_disk
from lifecourse.assets.extract.sql.queries import Query
from lifecourse.assets.extract.sql.views import Views
from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.reader import Reader
from lifecourse.assets.files.scan import Scan
from lifecourse.assets.files.typed_copy import QUICK_PARQUET, as_text
from lifecourse.sql import identifier, literal, path_literal

_SEALED: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_persistent_secrets": False,
    "preserve_insertion_order": False,
}
_SHARED_SETTINGS = ("threads", "memory_limit")


@lru_cache
def result_columns(query: Query, views: tuple[tuple[str, tuple[str, ...]], ...]) -> tuple[str, ...]:
    """Bound to views that have no rows, so that whatever DuckDB says of the query can be shown."""
    empty = {
        name: f"SELECT {', '.join(f'NULL::VARCHAR AS {identifier(column)}' for column in columns)} WHERE false"
        for name, columns in views
    }
    with _sealed(empty, {"threads": 1}) as db:
        try:
            return tuple(row[0] for row in db.execute(f"DESCRIBE ({query.text}\n)").fetchall())
        except duckdb.Error as error:
            raise query.failure(error, len("DESCRIBE ("), has_rows=False) from None


def write_results(reader: Reader, views: Views, queries: Sequence[Query], *, may_be_empty: bool) -> list[Path]:
    """A Parquet file with the rows of each query. The reader copies the files first, whatever their format."""
    folder = reader.scratch / "queries"
    folder.mkdir()
    tables = {found.file: found for parts in views.values() for found in parts}
    copies = {file: folder / f"table-{number}.parquet" for number, file in enumerate(tables)}
    for file, found in tables.items():
        reader.progress(f"reading {file.name}")
        n_rows = reader.scan(found, partial(_copy_as_text, reader.db, found, copies[file]))
        if not n_rows and reader.has_seen_all and not may_be_empty:
            raise InputError(
                f"{file}: it has a header and no rows. Export it again, or list it under the setting ignore."
            )
    scans = {
        name: f"FROM read_parquet([{', '.join(path_literal(copies[found.file]) for found in parts)}], "
        "union_by_name = true, hive_partitioning = false)"
        for name, parts in views.items()
    }
    limits = {
        name: reader.db.execute("SELECT current_setting(?)", [name]).fetchall()[0][0] for name in _SHARED_SETTINGS
    }
    results = [folder / f"result-{number}.parquet" for number in range(len(queries))]
    with _sealed(scans, {**limits, "temp_directory": str(folder / "spill")}, folder) as db:
        for query, path in zip(queries, results, strict=True):
            reader.progress(f"running {query.path.name}")
            try:
                db.execute(f"COPY ({query.text}\n) TO {literal(path)} ({QUICK_PARQUET})")
            except duckdb.Error as error:
                if is_full_disk(error) or isinstance(error, duckdb.OutOfMemoryException):
                    raise
                raise query.failure(error, len("COPY ("), has_rows=True) from None
    for path in copies.values():
        path.unlink()
    return results


def _copy_as_text(db: duckdb.DuckDBPyConnection, found: Found, path: Path, file: Scan) -> int:
    cells = []
    for place, field in found.columns.items():
        zone = " || 'Z'" if file.is_utc.get(place) else ""
        cells.append(f"{as_text(f'c{place}', file.types[place], field)}{zone} AS {identifier(field.name)}")
    is_filled = " OR ".join(f"filled(c{place}::VARCHAR) IS NOT NULL" for place in found.columns)
    rows = f"SELECT {', '.join(cells)} FROM {file.relation} WHERE CASE WHEN {is_filled} THEN true ELSE false END"
    return int(db.execute(f"COPY ({rows}) TO {literal(path)} ({QUICK_PARQUET})").fetchall()[0][0])


@contextmanager
def _sealed(
    views: Mapping[str, str], settings: Mapping[str, str | int], folder: Path | None = None
) -> Iterator[duckdb.DuckDBPyConnection]:
    with closing(duckdb.connect(config={**_SEALED, **settings})) as db:
        if folder:
            db.execute(f"SET allowed_directories = [{literal(folder)}]")
        db.execute(
            "SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET python_enable_replacements = false; "
            "SET errors_as_json = true; SET enable_external_access = false; SET lock_configuration = true"
        )
        for name, rows in views.items():
            db.execute(f"CREATE VIEW {identifier(name)} AS {rows}")
        yield db
