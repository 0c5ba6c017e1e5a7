import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from lifecourse.models.metrics.ranking import Ranking, auc_interval, refuse_nan


def rank(scores, is_case, people_at_once=7):
    """Both are (outcomes, people)."""
    ranking = Ranking(np.nonzero(is_case)[0], scores[is_case], len(scores))
    for start in range(0, scores.shape[1], people_at_once):
        part = slice(start, start + people_at_once)
        ranking.add_controls(np.where(is_case, np.nan, scores)[:, part])
    return ranking.result()


@given(st.integers(0, 10**6), st.integers(2, 60), st.sampled_from([1, 3, 1000]))
def test_auc_equals_scikit_learn_with_ties(seed, n_people, levels):
    rng = np.random.default_rng(seed)
    scores, is_case = rng.integers(0, levels, (2, n_people)).astype(np.float32), rng.random((2, n_people)) < 0.3
    result = rank(scores, is_case)
    for outcome in range(2):
        ours = result.auc[outcome]
        if 0 < is_case[outcome].sum() < n_people:
            pair = (is_case[outcome], scores[outcome])
            assert ours == pytest.approx(roc_auc_score(*pair))
        else:
            assert np.isnan(ours)


def test_delong_equals_proc(shared_data):
    inputs = pl.read_csv(shared_data / "score-vectors/delong_inputs.csv", infer_schema_length=None)
    expected = pl.read_csv(shared_data / "score-vectors/delong_expected.csv")
    assert len(expected) == 10
    for row in expected.iter_rows(named=True):
        rows = inputs.filter(set=row["set"])
        scores = rows.select("score_a", "score_b").to_numpy().T.astype(np.float32)
        result = rank(scores, np.tile(rows["label"].to_numpy() == 1, (2, 1)))
        low, high = auc_interval(result.auc, result.auc_variance)
        ours = [*result.auc, *result.auc_variance, low[0], high[0]]
        names = ("auc_a", "auc_b", "var_a", "var_b", "ci_a_low", "ci_a_high")
        for name, value in zip(names, ours, strict=True):
            if row[name] is not None:  # pROC gives no variance for a lone case
                assert value == pytest.approx(row[name], abs=1e-9), (row["set"], name)


def test_a_lone_case_does_not_get_a_narrow_interval():
    result = rank(np.arange(100, dtype=np.float32)[None], np.arange(100)[None] == 99)
    assert result.auc[0] == 1
    assert auc_interval(result.auc, result.auc_variance)[0][0] < 0.5


def test_a_score_that_is_not_a_number_is_refused():
    with pytest.raises(FloatingPointError):
        refuse_nan(np.float32([[0, np.nan]]))
