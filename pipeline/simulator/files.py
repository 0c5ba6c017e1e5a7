"""The folder of a simulation: which files are its own, and tables that grow a chunk at a time."""

import gzip
import json
import shutil
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import polars as pl
import pyarrow.parquet as pq

MARKER = "SIMULATED.json"


class Output:
    """The marker lists each file before it is made, so that even an interrupted simulation can be replaced."""

    def __init__(self, folder: Path, description: dict[str, Any]) -> None:
        _remove_earlier_simulation(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._description = description
        self._names: list[str] = []
        self._streams: dict[str, Any] = {}
        self._open = ExitStack()
        self._stata: dict[str, list[pl.DataFrame]] = {}
        self._archives: dict[str, str] = {}
        self._write_marker()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._open.close()
        if error_type is None:
            self._write_stata()
            self._write_archives()

    def write_text(self, name: str, text: str) -> None:
        self._claim(name).write_text(text, encoding="utf-8", newline="\n")

    def append(self, name: str, table: pl.DataFrame, **csv_options: Any) -> None:
        """Add rows to a Parquet, Stata or delimited text file, as the name's ending says."""
        is_new = name not in self._streams
        if name.endswith(".dta"):  # the format cannot be appended to
            self._stata.setdefault(name, []).append(table)
        elif name.endswith(".parquet"):
            rows = table.to_arrow()
            if is_new:
                self._streams[name] = self._open.enter_context(pq.ParquetWriter(self._claim(name), rows.schema))
            self._streams[name].write_table(rows)
        elif name.endswith(".gz"):
            if is_new:
                stream = gzip.GzipFile(self._claim(name), "wb", compresslevel=1, mtime=0)
                self._streams[name] = self._open.enter_context(stream)
            self._streams[name].write(table.write_csv(include_header=is_new, **csv_options).encode())
        else:  # reopened each time: files by year would pass some systems' limit on open files
            self._streams[name] = None
            with (self._claim(name) if is_new else self._folder / name).open("ab") as file:
                table.write_csv(file, include_header=is_new, **csv_options)

    def archive_when_done(self, subfolder: str, archive: str) -> None:
        self._archives[subfolder] = archive

    def _claim(self, name: str) -> Path:
        path = self._folder / name
        if path.exists():
            raise ValueError(f"{path} is in the way and no simulation wrote it. Move it, or choose another folder.")
        self._names.append(name)
        self._write_marker()
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _write_marker(self) -> None:
        text = json.dumps({**self._description, "files": self._names}, indent=2)
        (self._folder / MARKER).write_text(text + "\n", encoding="utf-8")

    def _write_stata(self) -> None:
        for name, parts in self._stata.items():
            import pyreadstat

            pyreadstat.write_dta(pl.concat(parts), str(self._claim(name)))

    def _write_archives(self) -> None:
        for subfolder, archive in self._archives.items():
            members = [name for name in self._names if name.startswith(f"{subfolder}/")]
            with zipfile.ZipFile(self._claim(archive), "w") as zipped:
                for name in members:
                    # A bare ZipInfo has a fixed date, so the same seed gives the same bytes.
                    with (self._folder / name).open("rb") as file, zipped.open(zipfile.ZipInfo(name), "w") as member:
                        shutil.copyfileobj(file, member)
            _remove(self._folder, members)
            self._names = [name for name in self._names if name not in members]
            self._write_marker()


def _remove_earlier_simulation(folder: Path) -> None:
    if folder.is_file():
        raise ValueError(f"{folder} is a file. Name a new or empty folder.")
    if not folder.exists() or not any(folder.iterdir()):
        return
    try:
        marker = json.loads((folder / MARKER).read_text(encoding="utf-8"))
        names = marker["files"]
        is_simulation = "format_version" in marker and isinstance(names, list)
        is_simulation &= all(folder.resolve() in (folder / name).resolve().parents for name in names)
    except (OSError, ValueError, KeyError, TypeError):
        is_simulation = False
    if not is_simulation:
        raise ValueError(
            f"{folder} is not empty, and has no {MARKER} that shows it to be an earlier simulation. "
            "Nothing was changed. Name a new or empty folder."
        )
    _remove(folder, names)


def _remove(folder: Path, names: list[str]) -> None:
    for name in names:
        (folder / name).unlink(missing_ok=True)
        for parent in Path(name).parents[:-1]:
            if (folder / parent).is_dir() and not any((folder / parent).iterdir()):
                (folder / parent).rmdir()
