"""One file of an extract, whatever its format and wrapping."""

import bz2
import gzip
import io
import lzma
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal

import pyarrow as pa

from lifecourse.assets.errors import InputError, is_full_disk

Format = Literal["text", "parquet", "sas", "stata"]

_FORMATS: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".psv", ".dat", ""), "text"),
    ".parquet": "parquet",
    ".pq": "parquet",
    ".sas7bdat": "sas",
    ".dta": "stata",
}
_UNPACKERS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda packed: io.BufferedReader(pa.CompressedInputStream(packed, "zstd")),
}
_DAMAGE = (OSError, EOFError, ValueError, struct.error, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class TableFile:
    name: str  # within the extract
    path: Path
    member: str | None = None  # within a zip file

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def compression(self) -> str:
        suffix = PurePosixPath(self.name).suffix.lower()
        return suffix if suffix in _UNPACKERS else ""

    @property
    def plain_name(self) -> PurePosixPath:
        return PurePosixPath(self.name.lower().removesuffix(self.compression))

    @property
    def format(self) -> Format | None:
        return _FORMATS.get(self.plain_name.suffix)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The unpacked bytes. Damage that shows while they are read becomes a message."""
        with ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
            try:
                if self.member:
                    stream = stack.enter_context(stack.enter_context(zipfile.ZipFile(stream)).open(self.member))
                if self.compression:
                    stream = stack.enter_context(_UNPACKERS[self.compression](stream))
                yield stream
            except UnicodeError:
                raise self.wrong_encoding() from None
            except _DAMAGE as error:
                if is_full_disk(error):
                    raise
                raise self.damaged() from None

    def damaged(self) -> InputError:
        return InputError(f"{self}: the file is damaged, cut off, or not what its ending says. Copy it again, whole.")

    def wrong_encoding(self, line: int | None = None) -> InputError:
        return InputError(
            f"{self}: {f'line {line:,}' if line else 'its text'} is not in the cohort's encoding, by default UTF-8. "
            'Save the file as UTF-8, or give the setting encoding, such as "cp1252" or "utf-16".'
        )
