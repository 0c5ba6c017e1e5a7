"""Searching every file of a folder for a person's id, also inside the formats that compress or encode it."""

import sqlite3
import zlib
from contextlib import closing, suppress

import polars as pl


def files_with(text, folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file() and _holds(path, text))


def _holds(path, text):
    content = path.read_bytes()
    if text.encode() in content:
        return True
    if content.startswith(b"PAR1"):
        return text in pl.read_parquet(content).write_json()
    if path.suffix == ".bin" and text.isdigit():
        return any(content[i : i + 4] == int(text).to_bytes(4, "little") for i in range(0, len(content), 12))
    if content.startswith(b"SQLite format"):
        with closing(sqlite3.connect(path)) as db:
            tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
            cells = [cell for name in tables for row in db.execute(f'SELECT * FROM "{name}"') for cell in row]
        return any(text in _as_text(cell) for cell in cells)
    return False


def _as_text(cell):
    with suppress(zlib.error, TypeError):
        cell = zlib.decompress(cell)
    return str(cell)
