"""The errors whose messages users see. Any other error is reduced to its type and stack frames."""

import errno
import traceback
from collections.abc import Mapping, Sequence

import duckdb

from lifecourse.expectations.suite import Measure
from lifecourse.models.errors import USE_THE_CPU, gpu_fault


class InputError(Exception):
    """Something that the user can mend. The message names the file, the cause and the remedy, and no person."""


class RefusedError(InputError):
    """The gate refused some of a step's tables."""

    def __init__(self, message: str, failures: Mapping[str, Sequence[Measure]] | None = None) -> None:
        super().__init__(message)
        self.failures = failures or {}


class UnexpectedError(Exception):
    """A bug in Lifecourse or a library, reported by its type and stack frames alone."""


def without_values(error: BaseException, doing: str) -> InputError | UnexpectedError:
    """A new error that is safe to log. Libraries quote rows in their messages, and chains keep those messages."""
    if is_interruption(error):
        raise KeyboardInterrupt from None
    if isinstance(error, RefusedError):
        return RefusedError(str(error), error.failures)
    if isinstance(error, InputError | UnexpectedError):
        return type(error)(str(error))
    if is_full_disk(error):
        return InputError(f"{doing}: the disk of the output folder is full. Free some space and run again.")
    if isinstance(error, duckdb.OutOfMemoryException | MemoryError):
        return InputError(f"{doing}: out of memory. Raise memory_gb under [run], or lower threads.")
    if fault := gpu_fault(error):
        return InputError(f"{doing}: the GPU failed ({fault}). {USE_THE_CPU}")
    if isinstance(error, OSError) and error.filename and error.strerror:
        return InputError(f"{error.filename}: {error.strerror}. Check the path and its permissions, and run again.")
    frames = "".join(traceback.format_tb(error.__traceback__))
    return UnexpectedError(
        f"{doing}: {type(error).__name__}, at the place below. Its message is withheld, as it may quote a record. "
        f"Please report this as a fault in Lifecourse.\n{frames}"
    )


def listed(names: Sequence[str], most: int = 10) -> str:
    """For a message or a note."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def is_interruption(error: BaseException) -> bool:
    """Ctrl-C during a query, which DuckDB turns into an error of its own."""
    return isinstance(error, RuntimeError) and str(error) == "Query interrupted"


def is_full_disk(error: BaseException) -> bool:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return True
    signs = ("No space left", "not enough space", "quota exceeded", "File too large", "disk is full")
    return any(sign in str(error) for sign in signs)
