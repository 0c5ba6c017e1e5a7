"""The measures against scikit-learn, and the baselines on people small enough to work out by eye."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from lifecourse.models.behrt import measures
from lifecourse.models.behrt.visits import Visits


def by_scikit_learn(scores, labels, had):
    def both(score, label):
        is_defined = 0 < label.sum() < len(label)
        return [f(label, score) if is_defined else np.nan for f in (average_precision_score, roc_auc_score)]

    rows = zip(scores, labels, ~had, strict=True)
    return np.transpose([both(score, label) + both(score[new], label[new]) for score, label, new in rows])


@pytest.mark.parametrize("levels", [1, 2, 5, 10**6], ids=lambda levels: f"{levels} distinct scores")
def test_the_measures_equal_scikit_learns(levels, monkeypatch):
    monkeypatch.setattr(measures, "_CELLS_A_BLOCK", 100)
    rng = np.random.default_rng(levels)
    scores = rng.integers(0, levels, (30, 14)).astype(np.float32)
    labels, had = rng.random((2, 30, 14)) < 0.3
    labels[0], labels[1], had[2] = False, True, True
    np.testing.assert_allclose(measures.by_person(scores, labels, had), by_scikit_learn(scores, labels, had))
    np.testing.assert_allclose(measures.by_group(scores, labels, had), by_scikit_learn(scores.T, labels.T, had.T))


def test_the_baselines_see_only_the_given_visits():
    # Visits {0} {1, unknown} {2} with two given; {3} {2, 0} and {0} {2} with one given.
    people = Visits.from_counts(
        [3, 2, 2], [50] * 7, [2020] * 7, [1, 2, 1, 1, 2, 1, 1], [0, 1, -1, 2, 3, 2, 0, 0, 2], [2, 1, 1]
    )
    shares = measures.frequencies(people, 4)
    np.testing.assert_allclose(shares, [1 / 3, 0, 1, 0])
    assert measures.earlier_groups(people, 4).tolist() == [[1, 1, 0, 0], [0, 0, 0, 1], [1, 0, 0, 0]]
    ranked = np.argsort(-measures.repeat_last_scores(people, shares), axis=1, kind="stable")
    assert ranked.tolist() == [[1, 2, 0, 3], [3, 2, 0, 1], [0, 2, 1, 3]]
    assert measures.frequency_scores(people, shares).tolist() == [shares.tolist()] * 3
