from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from statsmodels.imputation.mice import MICEData
from statsmodels.regression.linear_model import OLS

from lifecourse.models.imputation import _draw_coefficients, imputations


@pytest.fixture
def data():
    """The truth, and a copy that lacks an amount mostly where the first column is high, and a flag at random."""
    rng = np.random.default_rng(0)
    first, noise, other = rng.normal(size=(3, 4000))
    truth = np.column_stack([first, 100 + 8 * first + 6 * noise, noise + other > 1])
    given = truth.copy()
    given[rng.random(4000) < np.where(first > 0, 0.6, 0.1), 1] = np.nan
    given[rng.random(4000) < 0.2, 2] = np.nan
    return truth, given, np.arange(4000) < 3000


def summary(values):
    return [values[:, 1].mean() / 10, values[:, 1].std() / 10, values[:, 2].mean(), *np.corrcoef(values.T)[1, [0, 2]]]


def test_it_recovers_the_truth_as_statsmodels_own_chain_does(data):
    truth, given, is_train = data
    ours = np.mean([summary(copy) for copy in imputations(given, is_train)], axis=0)
    chain = MICEData(pd.DataFrame(given, columns=list("abc")), rng=np.random.default_rng(0))
    chain.update_all(3)
    theirs = np.mean([summary(chain.next_sample().to_numpy()) for _ in range(5)], axis=0)
    assert np.nanmean(given[:, 1]) / 10 < summary(truth)[0] - 0.2
    np.testing.assert_allclose(ours, summary(truth), atol=0.025)
    np.testing.assert_allclose(ours, theirs, atol=0.025)


def test_coefficients_are_drawn_around_the_fit_to_all_rows(data):
    design = np.column_stack([data[0][:200], np.ones(200)])
    fit = OLS(design[:, 1], design[:, [0, 2, 3]]).fit()

    def drawn_with(noise):
        rng = SimpleNamespace(standard_normal=lambda _: noise)
        return _draw_coefficients(design.T @ design, 1, 200, rng)[[0, 2, 3]]

    np.testing.assert_allclose(drawn_with(np.zeros(3)), fit.params, rtol=1e-9)
    steps = np.array([drawn_with(unit) - fit.params for unit in np.eye(3)])
    np.testing.assert_allclose(steps.T @ steps, fit.cov_params(), rtol=1e-7)


def test_values_come_from_training_people_and_copies_differ_but_repeat(data):
    _, given, is_train = data
    copies, is_given = list(imputations(given, is_train)), ~np.isnan(given)
    for copy in copies:
        np.testing.assert_array_equal(copy[is_given], given[is_given])
        assert all(np.isin(copy[~is_given[:, j], j], given[is_train, j]).all() for j in (1, 2))
    assert len({copy.tobytes() for copy in copies}) == 5
    np.testing.assert_array_equal(copies, list(imputations(given, is_train)))
    assert not np.array_equal(copies[0], next(imputations(given, is_train, seed=1)))


def test_held_out_people_change_nothing_for_the_others(data):
    _, given, is_train = data
    changed = given.copy()
    changed[~is_train] = 1000 - given[~is_train][::-1]
    changed[-1, 0] = np.nan
    np.testing.assert_array_equal(*(next(imputations(values, is_train))[is_train] for values in (given, changed)))


def test_equal_predictions_draw_on_all_their_donors():
    values = np.column_stack([np.ones(2000), np.r_[np.arange(1000.0), np.full(1000, np.nan)]])
    assert len(np.unique(next(imputations(values, np.ones(2000, bool)))[1000:, 1])) > 500


@pytest.mark.filterwarnings("error")
def test_constant_repeated_and_absent_columns_in_very_few_people():
    nan = np.nan
    values = np.array([[1, 2, 2, 7, nan], [1, 3, 3, nan, nan], [nan, nan, 4, nan, 5]])
    completed = next(imputations(values, np.array([True, True, False])))
    assert completed[:, [0, 3]].tolist() == [[1, 7]] * 3
    assert completed[2, 1] in (2, 3)
    np.testing.assert_array_equal(completed[:, 4], values[:, 4])
    np.testing.assert_array_equal(next(imputations(values, np.zeros(3, bool))), values)
