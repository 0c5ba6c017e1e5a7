"""Roughly how large a file is, without reading it."""

import zipfile
from typing import NamedTuple

import pyarrow.parquet as pq

from lifecourse.assets.files.headers import Found

_FIRST_BYTES = 500_000
_USUAL_COMPRESSION = 5
_USUAL_CELL_BYTES = 8


class FileSize(NamedTuple):
    rows: float
    unpacked_bytes: float


def rough_size(found: Found) -> FileSize:
    file = found.file
    size = file.path.stat().st_size
    if file.member:
        with zipfile.ZipFile(file.path) as archive:
            size = archive.getinfo(file.member).file_size
    if file.format == "parquet" and not file.member and not file.compression:
        return FileSize(pq.read_metadata(file.path).num_rows, size)
    size *= _USUAL_COMPRESSION if file.compression else 1
    if file.format != "text":
        return FileSize(size / _USUAL_CELL_BYTES / max(1, len(found.header.names)), size)
    with file.open() as stream:
        start = stream.read(_FIRST_BYTES)
    lines = start.count(b"\n") or start.count(b"\r")
    if len(start) < _FIRST_BYTES:
        return FileSize(max(0, lines - found.header.lines_to_body), len(start))
    return FileSize(size * max(1, lines) / len(start), size)
