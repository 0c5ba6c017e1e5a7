"""Great Expectations judges a table's profile. It sees only counts, so its results hold nobody's values."""

import logging
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from lifecourse.expectations.suite import Measure

# Great Expectations imports these for expectations that the gate does not use. They take half of its time to load.
_UNUSED_LIBRARIES = ("scipy.stats", "altair")


def failures(profiles: Mapping[str, Sequence[Measure]]) -> dict[str, list[Measure]]:
    """The measures that are over their limit, for each table that has any."""
    if _all_pass([measure for measures in profiles.values() for measure in measures]):
        return {}
    judged = {table: _over_limit(measures) for table, measures in profiles.items()}
    return {table: failed for table, failed in judged.items() if failed}


def plain_failures(profiles: Mapping[str, Sequence[Measure]]) -> dict[str, list[Measure]]:
    """The same verdict where nothing is published. The library takes longer to load than a prediction takes."""
    judged = {table: [m for m in measures if not 0 <= m.count <= m.allowed] for table, measures in profiles.items()}
    return {table: failed for table, failed in judged.items() if failed}


def _over_limit(measures: Sequence[Measure]) -> list[Measure]:
    """By halving, since a validation takes as long for one measure as for a thousand."""
    if _all_pass(measures):
        return []
    half = len(measures) // 2
    return _over_limit(measures[:half]) + _over_limit(measures[half:]) if half else list(measures)


def _all_pass(measures: Sequence[Measure]) -> bool:
    if not measures:
        return True
    import pandas as pd

    batches, suite = load()
    profile = pd.DataFrame([(m.count, m.allowed) for m in measures], columns=["count", "allowed"], dtype=float)
    results = batches.get_batch({"dataframe": profile}).validate(suite, result_format="BOOLEAN_ONLY").results
    # Anything but a plain pass fails, so that a fault in the check itself cannot let a table through.
    return [result.success for result in results] == [True] * len(suite.expectations)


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
