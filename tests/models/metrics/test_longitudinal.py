import numpy as np
import pytest
from made_up_histories import Person, histories_of
from sklearn.metrics import average_precision_score, roc_auc_score

from lifecourse.models.metrics import longitudinal
from lifecourse.models.metrics.expected_cases import DiseaseTotals
from lifecourse.models.metrics.longitudinal import PREVALENT, Window, WindowBatch, longitudinal_test
from lifecourse.models.risk_sets import target_days

TARGETS = {"I10": ["I10"], "C50": ["C50"], "death": ["death"], "either": ["C50", "I10"]}
GROUPS = {"I10": [0], "C50": [1], "death": [2], "either": [0, 1]}
N, CASE, NO_LABEL = 400, 50, 0


class DailyRisks:
    def __init__(self, per_day):
        self.per_day = per_day

    def window_risks(self, histories, age_days, gap_days, observed_days, targets):
        return self.per_day[histories.draw_key] * target_days(observed_days, targets)


def run(model, observed, labels, members, folder, size, only_sex=None):
    histories = histories_of([Person("female", {})] * N)
    window = Window(365, 365, np.zeros(N, np.float32), observed, np.zeros(N, np.int32), np.arange(N) % 2)
    batches = [WindowBatch(histories.take(i), labels[i]) for i in np.array_split(np.arange(N), N // size)]
    populations = dict(zip(["all", "validation"], members.T, strict=True))
    totals = DiseaseTotals([True, True, False, False], list(populations.values()))
    return [
        {"outcome": test.target, "population": population, "risk": test.risk, **measures.summary}
        for test in longitudinal_test(model, window, batches, TARGETS, only_sex or {}, populations, totals, folder)
        for population, measures in test.measures.items()
        if measures.summary["n_people"]
    ]


@pytest.mark.parametrize("size", [N, 9])
def test_every_column_equals_a_plain_calculation(tmp_path, monkeypatch, size):
    monkeypatch.setattr(longitudinal, "RISKS_READ_AT_ONCE", 3 * N)
    rng = np.random.default_rng(0)
    model = DailyRisks(rng.integers(1, 12, (N, 4)).astype(np.float32) / 10_000)
    observed = rng.choice(np.float32([0, 100, 365]), (N, 3), p=[0.1, 0.2, 0.7])
    labels = rng.choice(np.int32([NO_LABEL, CASE, PREVALENT]), (N, 4), p=[0.7, 0.2, 0.1])
    members = np.stack([np.ones(N, bool), rng.random(N) < 0.3], axis=1)

    rows = run(model, observed, labels, members, tmp_path, size, {"C50": "female"})
    assert len(rows) == 8
    for row in rows:
        target, days = list(TARGETS).index(row["outcome"]), observed[:, GROUPS[row["outcome"]]].min(axis=1)
        label, rate = labels[:, target], model.per_day[:, target]
        people = [i for i in range(N) if days[i] and label[i] != PREVALENT]
        people = [i for i in people if row["population"] == "all" or members[i, 1]]
        people = [i for i in people if row["outcome"] != "C50" or i % 2 == 0]
        ranked = [i for i in people if label[i] == CASE or days[i] == 365]
        assert (row["n_people"], row["n_censored"]) == (len(people), len(people) - len(ranked))
        assert row["risk"] == pytest.approx(rate * 365)
        assert row["n_cases"] == (label[people] == CASE).sum()
        assert row["expected_cases"] == pytest.approx((rate * days)[people].sum(), rel=1e-5)
        assert row["auc"] == pytest.approx(roc_auc_score(label[ranked] > 0, rate[ranked]))
        assert row["average_precision"] == pytest.approx(average_precision_score(label[ranked] > 0, rate[ranked]))
    assert not list(tmp_path.iterdir())


def test_a_register_that_ends_early_for_all_leaves_no_controls_and_no_auc(tmp_path):
    observed = np.tile(np.float32([365, 200, 0]), (N, 1))
    labels = np.tile(np.int32(np.arange(N) < 10)[:, None], 4)
    rows = run(DailyRisks(np.full((N, 4), 1e-4, np.float32)), observed, labels, np.ones((N, 2), bool), tmp_path, N)
    found = {row["outcome"]: (row["n_censored"], row.get("auc"), row.get("observed_risk")) for row in rows}
    assert found == {"I10": (0, 0.5, 10 / N), "C50": (N - 10, None, None), "either": (N - 10, None, None)}
