"""Laboratory results that are no plain numbers: limits, decimal commas, thousands marks and words."""

from pathlib import Path

from duckdb import DuckDBPyConnection

from lifecourse.sql import identifier, query, scan_parquet

_REMARKS = {"is_limit": "are limits such as <5, and count as that number", "has_comma": "have a decimal comma"}


def read_results(db: DuckDBPyConnection, typed_copy: Path, place: int) -> tuple[str, list[tuple[int, str]]]:
    """Make a table of a column's odd texts with their numbers. Return its name, and how many were read in which way."""
    table, source = identifier(f"results {place} of {typed_copy.stem}"), scan_parquet(typed_copy)
    texts = f"(SELECT odd{place} AS text, count(*) AS n FROM {source} WHERE text IS NOT NULL GROUP BY 1)"
    has_fractions = f"EXISTS (FROM {source} WHERE v{place} <> floor(v{place}))"
    db.execute(f"CREATE TABLE {table} AS {query('results').format(texts=texts, has_fractions=has_fractions)}")
    sums = ", ".join(f"sum(n) FILTER ({mark})" for mark in _REMARKS)
    counts = db.execute(f"SELECT {sums} FROM {table} WHERE number IS NOT NULL").fetchall()[0]
    return table, [(count, text) for count, text in zip(counts, _REMARKS.values(), strict=True) if count]
