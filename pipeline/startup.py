"""Settings of the whole process, made before any large library is loaded."""

import atexit
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

# Idle threads sleep. By default they spin, and on a busy machine take the core from the thread that they wait for.
_NO_SPINNING = {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_THREAD_TIMEOUT": "12"}


def tune_process() -> None:
    for name, value in _NO_SPINNING.items():
        os.environ.setdefault(name, value)
    # The libraries make millions of lasting objects. Searching them for garbage takes seconds, most of all at the exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


@contextmanager
def importing() -> Iterator[None]:
    """What is made meanwhile counts as old, so that only the rare full searches for garbage go through it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.unfreeze()
        gc.enable()
