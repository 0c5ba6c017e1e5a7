"""Settings of the whole process, made before any large library is loaded."""

import atexit
import gc
import os

# Idle threads sleep. By default they spin, and on a busy machine take the core from the thread that they wait for.
_NO_SPINNING = {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_THREAD_TIMEOUT": "12"}


def tune_process() -> None:
    for name, value in _NO_SPINNING.items():
        os.environ.setdefault(name, value)
    # The libraries make millions of lasting objects. Searching them for garbage takes seconds, most of all at the exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
