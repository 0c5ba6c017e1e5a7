import numpy as np
import pytest
import torch
from delphi_models import DEVICES, YEAR, histories_of
from sklearn.metrics import roc_auc_score

from lifecourse.models.comparators.encoder import (
    EncoderNetwork,
    FittedEncoder,
    UnpaddedLayer,
    encoder_plan,
    fit_encoder,
)
from lifecourse.models.comparators.examples import Examples, thin
from lifecourse.models.comparators.linear import fit_linear
from lifecourse.models.comparators.stratified_auc import stratified_auc
from lifecourse.models.histories import Histories


def test_thinned_rows_keep_the_cases_and_stand_for_everyone():
    labels = np.random.default_rng(0).choice(np.int8([1, 0, -1]), (5000, 1), p=[0.02, 0.88, 0.1])
    rows, weights = thin(labels, 5, 10_000, np.random.default_rng(0))
    kept = labels[rows, 0]
    assert np.bincount(kept).tolist() == [5 * (labels == 1).sum(), (labels == 1).sum()]
    assert weights[kept == 0].sum() == pytest.approx((labels == 0).sum())


def test_a_linear_model_recovers_true_coefficients_despite_thinning_and_a_constant():
    random = np.random.default_rng(0)
    inputs = random.normal([60, 0, 5, 1], [8, 1, 2, 0], (200_000, 4))
    truth = np.array([0.08, 0.7, 0, 0])
    labels = (random.random(len(inputs)) < 1 / (1 + np.exp(10 - inputs @ truth))).astype(np.int8)
    model = fit_linear(inputs, np.array([False, True, True, True]), labels, random.random(len(inputs)) < 0.1, 0)
    assert model.coefficients == pytest.approx(truth, rel=0.1, abs=0.03)


def test_the_stratified_auc_gives_nothing_for_knowing_the_stratum():
    random = np.random.default_rng(0)
    stratum, marker = random.integers(4, size=4000), random.integers(5, size=4000).astype(float)
    is_case = random.random(4000) < 0.02 * stratum * (1 + marker)
    result = stratified_auc(marker, stratum.astype(float), is_case, stratum, 3)
    by_stratum = [roc_auc_score(is_case[stratum == s], marker[stratum == s]) for s in (1, 2, 3)]
    assert (result.n_bands, result.auc, result.other_auc) == (3, pytest.approx(np.mean(by_stratum)), 0.5)
    assert result.p_value < 1e-6


def test_the_stratified_test_alarms_one_time_in_twenty_without_a_difference():
    random, alarms = np.random.default_rng(0), []
    stratum, is_case = np.arange(600) % 3, np.arange(600) < 90
    for _ in range(500):
        first, second = is_case + random.normal(size=600) + random.normal(size=(2, 600))
        alarms.append(stratified_auc(first, second, is_case, stratum, 3).p_value < 0.05)
    assert 0.025 < np.mean(alarms) < 0.075


def test_the_published_encoder_reads_sex_and_the_latest_tokens_whoever_shares_the_batch():
    plan = encoder_plan("paper", 100, "cpu")
    assert (plan.width, plan.heads, plan.layers, plan.feedforward) == (128, 2, 2, 2048)
    names = ("female", "male", *(f"{letter}{number:02}" for letter in "AB" for number in range(100)))
    torch.manual_seed(0)
    network = EncoderNetwork(plan, len(names), 1)
    torch.nn.init.normal_(network.head.weight)

    def scores(*people):
        token, zeros = np.concatenate(people), np.zeros(len(people))
        offsets = np.cumsum([0, *map(len, people)])
        histories = Histories.of(names, offsets, token, np.zeros(len(token)), zeros, zeros, zeros, zeros)
        return FittedEncoder(names, network).scores(histories, zeros + 22_000)[:, 0]

    long, clipped, male, short = scores([0, *range(2, 202)], [0, *range(76, 202)], [1, *range(2, 202)], [0, 5])
    assert long == pytest.approx(clipped, rel=1e-5)
    assert long != pytest.approx(male, rel=1e-4)
    assert short == pytest.approx(scores([0, 5])[0], rel=1e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_the_encoder_learns_which_token_marks_the_cases(device):
    marked = np.arange(600) % 4 == 0
    people = histories_of(*([("male", 0), ("E11" if mark else "J45", 40 * YEAR)] for mark in marked))
    age_days, labels = np.full(600, 60 * YEAR, np.float32), marked.astype(np.int8)[:, None]
    examples = Examples(("I21",), np.arange(600, dtype=np.int32), age_days, np.arange(600) < 100, labels)
    encoder = fit_encoder(people, examples, encoder_plan("auto", 150, device), 0, torch.device(device))
    scores = encoder.scores(people, age_days)[:, 0]
    assert scores[marked].min() > 2 and scores[~marked].max() < -2


def test_the_layer_without_padding_gives_what_pytorchs_gives():
    torch.manual_seed(0)
    layer, hidden = UnpaddedLayer(16, 2, 32, dropout=0, batch_first=True), torch.randn(3, 5, 16)
    is_token = torch.arange(5) < torch.tensor([[5], [1], [3]])
    expected = layer(hidden, src_key_padding_mask=~is_token)[is_token]
    torch.testing.assert_close(layer.of_tokens(hidden[is_token], is_token), expected)
