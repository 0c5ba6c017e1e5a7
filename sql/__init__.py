"""The queries that build the tables, and the ways to put text into SQL."""

import glob
from importlib.resources import files
from pathlib import Path


def query(name: str) -> str:
    """The text of a query, named by its path without the ending: `split/labels`."""
    return (files(__name__) / f"{name}.sql").read_text(encoding="utf-8")


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def path_literal(path: Path) -> str:
    """A path for DuckDB to read, which would otherwise take brackets and stars for a pattern."""
    return literal(glob.escape(str(path)))


def scan_parquet(path: Path) -> str:
    return f"read_parquet({path_literal(path)}, hive_partitioning = false)"
