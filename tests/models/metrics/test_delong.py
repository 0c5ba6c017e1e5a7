import numpy as np
import polars as pl
import pytest

from lifecourse.models.metrics.delong import paired_test
from lifecourse.models.metrics.ranking import auc_interval


def test_every_column_equals_that_of_proc(shared_data):
    folder = shared_data / "score-vectors"
    inputs, expected = (
        pl.read_csv(folder / "delong_inputs.csv", infer_schema_length=None),
        pl.read_csv(folder / "delong_expected.csv"),
    )
    assert len(expected) == 10
    for name, *values in expected.rows():
        people = inputs.filter(set=name)
        is_case = people["label"].to_numpy() == 1
        test = paired_test(is_case, people["score_a"].to_numpy(), people["score_b"].to_numpy())
        found = [is_case.sum(), (~is_case).sum(), test.auc_a, test.auc_b, test.variance_a, test.variance_b]
        found += [test.covariance, *auc_interval(test.auc_a, test.variance_a), test.z, test.p_value]
        assert found == pytest.approx(list(np.array(values, dtype=float)), abs=1e-9, nan_ok=True), name


def test_a_certain_difference_is_not_taken_for_none():
    is_case = np.arange(6) < 3
    test = paired_test(is_case, np.ones(6), is_case.astype(float))
    assert (test.z, test.p_value) == (-np.inf, 0)
