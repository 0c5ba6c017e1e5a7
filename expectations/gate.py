"""Great Expectations judges a table's profile. It sees one row of counts, so its results hold nobody's values."""

import logging
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from lifecourse.expectations.suite import Measure


def failures(profiles: Mapping[str, Sequence[Measure]]) -> dict[str, list[Measure]]:
    """The measures that are over their limit, for each table that has any."""
    judged = {table: _over_limit(table, measures) for table, measures in profiles.items()}
    return {table: failed for table, failed in judged.items() if failed}


def _over_limit(table: str, measures: Sequence[Measure]) -> list[Measure]:
    import great_expectations as gx
    import pandas as pd
    from great_expectations.expectations import ExpectColumnMaxToBeBetween

    by_column = {f"measure_{i}": measure for i, measure in enumerate(measures)}
    batch = _batch_definition().get_batch({"dataframe": pd.DataFrame([{c: m.count for c, m in by_column.items()}])})
    expectations = [
        ExpectColumnMaxToBeBetween(column=column, min_value=0, max_value=measure.allowed, description=measure.name)
        for column, measure in by_column.items()
    ]
    results = batch.validate(gx.ExpectationSuite(table, expectations=expectations)).results
    # Anything but a plain pass fails, so that a fault in the check itself cannot let a table through.
    passed = {result.expectation_config.kwargs["column"] for result in results if result.success}
    return [measure for column, measure in by_column.items() if column not in passed]


@cache
def _batch_definition() -> Any:
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    logging.getLogger("great_expectations").setLevel(logging.ERROR)
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    profiles = context.data_sources.add_pandas("lifecourse").add_dataframe_asset("profiles")
    return profiles.add_batch_definition_whole_dataframe("profile")
