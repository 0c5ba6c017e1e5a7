"""Great Expectations' verdict on counts of faults. It sees nothing else, so its results hold nobody's values."""

import json
import logging
import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from lifecourse.startup import importing

PASSED, REFUSED = "passed", "refused"
# Great Expectations imports these for expectations that the gate does not use. They take half of its time to load.
_UNUSED_LIBRARIES = ("scipy.stats", "altair")


def all_pass(counts: Iterable[tuple[int, int]]) -> bool:
    """Each is a count and the most that is allowed."""
    import pandas as pd

    batches, suite = load()
    profile = pd.DataFrame(list(counts), columns=["count", "allowed"], dtype=float)
    results = batches.get_batch({"dataframe": profile}).validate(suite, result_format="BOOLEAN_ONLY").results
    # Anything but a plain pass fails, so that a fault in the check itself cannot let a table through.
    return [result.success for result in results] == [True] * len(suite.expectations)


def serve() -> None:
    """Answer each line of counts with a verdict and the same line, until the process that asks has ended."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers, sys.stdout = sys.stdout, sys.stderr
    with importing():
        load()
    for line in sys.stdin:
        print(PASSED if all_pass(json.loads(line)) else REFUSED, line, end="", file=answers, flush=True)


@cache
def load() -> tuple[Any, Any]:
    """The source of batches, each a row for each measure, and the suite that they must pass. Takes seconds, once."""
    with _deferred(_UNUSED_LIBRARIES):
        import great_expectations as gx
    from great_expectations import expectations
    from great_expectations.data_context.types.base import ProgressBarsConfig

    logging.getLogger("great_expectations").setLevel(logging.ERROR)
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    profiles = context.data_sources.add_pandas("lifecourse").add_dataframe_asset("profiles")
    within_limits = [
        expectations.ExpectColumnMinToBeBetween(column="count", min_value=0),
        expectations.ExpectColumnPairValuesAToBeGreaterThanB(
            column_A="allowed", column_B="count", or_equal=True, ignore_row_if="neither"
        ),
    ]
    suite = gx.ExpectationSuite("gate", expectations=within_limits)
    return profiles.add_batch_definition_whole_dataframe("profile"), suite


@contextmanager
def _deferred(names: Sequence[str]) -> Iterator[None]:
    """Whoever imports one of these modules meanwhile gets a stand-in, which loads it at its first use."""
    stand_ins = [_StandIn(name) for name in names if name not in sys.modules]
    sys.modules.update({stand_in.__name__: stand_in for stand_in in stand_ins})
    try:
        yield
    finally:
        for stand_in in stand_ins:
            stand_in.step_aside()


class _StandIn(ModuleType):
    def step_aside(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]

    def __getattr__(self, name: str) -> Any:
        if name == "__file__":  # `inspect` asks every loaded module
            raise AttributeError(name)
        self.step_aside()
        return getattr(import_module(self.__name__), name)


if __name__ == "__main__":
    serve()
