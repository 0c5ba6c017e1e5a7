from collections import defaultdict

import numpy as np
import polars as pl
import pytest
from made_up_histories import CODES, Person, histories_of, in_batches, random_people
from sklearn.metrics import roc_auc_score

from lifecourse.models.knots import with_random_knots
from lifecourse.models.metrics.band_auc import BandDesign, band_auc

DESIGN = BandDesign(ages=(40, 72), gap_months=(0, 60), min_band_cases=3, seed=5)
OUTCOMES = (*CODES, "death")


class ByPerson:
    """One score per person and outcome, so that it does not matter which of a control's positions is drawn."""

    outcomes = OUTCOMES

    def __init__(self, scores):
        self.scores = scores.astype(np.float32)

    def log_rates(self, histories, positions):
        return self.scores[histories.draw_key[histories.person[positions]]]


class SeesOwnToken:
    outcomes = OUTCOMES

    def log_rates(self, histories, positions):
        return (histories.indices_in(OUTCOMES)[positions, None] == np.arange(len(OUTCOMES))).astype(np.float32)


def run(model, people, design=DESIGN, batch_people=10**6):
    batches = in_batches(histories_of(people), batch_people)
    return [pl.from_arrow(table) for table in band_auc(model, lambda: batches, design)[:2]]


def plain_cells(people):
    """The cases and controls of each code, sex, gap and band, one person at a time."""
    knotted = with_random_knots(histories_of(people), DESIGN.seed)
    cells = defaultdict(lambda: (set(), set()))
    for i, person in enumerate(people):
        mine = knotted.take(np.array([i]))
        ages = mine.age_days.tolist()
        for token, age in zip(mine.token, ages, strict=True):
            for gap in DESIGN.gap_months:
                years = max([a for a in ages if a < age - max(gap * 365.25 / 12, 0.1)], default=0) / 365.25
                for code in OUTCOMES:
                    start, end = person.span(code)
                    if 40 <= years < 72 and start < age <= end:
                        cases, controls = cells[code, person.sex, gap, int(years // 5 * 5)]
                        if mine.names[token] == code:
                            cases.add(i)
                        elif code not in person.events:
                            controls.add(i)
    return {cell: sets for cell, sets in cells.items() if len(sets[0]) >= DESIGN.min_band_cases and sets[1]}


@pytest.fixture(scope="module")
def people():
    return random_people(500, seed=2)


@pytest.fixture(scope="module")
def model(people):
    return ByPerson(np.random.default_rng(0).integers(0, 20, (len(people), len(OUTCOMES))))


def test_every_band_equals_a_plain_calculation(people, model):
    _, bands = run(model, people)
    cells = plain_cells(people)
    assert len(bands) == len(cells) > 50
    for code, sex, gap, band, n_cases, n_controls, auc, _ in bands.iter_rows():
        cases, controls = cells[code, sex, gap, band]
        scores = model.scores[[*cases, *controls], OUTCOMES.index(code)]
        assert (n_cases, n_controls) == (len(cases), len(controls))
        assert auc == pytest.approx(roc_auc_score([1] * n_cases + [0] * n_controls, scores))


def test_a_disease_has_the_plain_mean_of_its_bands(people, model):
    means, bands = run(model, people)
    assert len(means) == len(OUTCOMES) * 3 * 2
    for row in means.iter_rows(named=True):
        code, sexes = row["code"], ["female", "male"] if row["sex"] == "both" else [row["sex"]]
        mine = bands.filter(pl.col("sex").is_in(sexes), code=code, gap_months=row["gap_months"])
        assert (row["auc"], row["n_bands"]) == (pytest.approx(mine["auc"].mean()), len(mine))
        assert row["ci_high"] - row["auc"] == pytest.approx(1.959964 * mine["auc_variance"].sum() ** 0.5 / len(mine))
        assert row["n_cases_scored"] == mine["n_cases"].sum()
        seen = [p.span(code)[0] < p.events.get(code, -1) <= p.span(code)[1] for p in people if p.sex in sexes]
        assert row["n_cases"] == sum(seen)


@pytest.mark.parametrize("saved_bytes", [0, 10_000, 2**32])
def test_batching_and_saving_scores_change_nothing(people, model, monkeypatch, saved_bytes):
    monkeypatch.setattr("lifecourse.models.metrics.band_auc.SAVED_BYTES", saved_bytes)
    wholes = run(model, people)
    monkeypatch.setattr("lifecourse.models.metrics.band_auc.HELD_BYTES", 5000)
    for whole, batched in zip(wholes, run(model, people, batch_people=37), strict=True):
        assert whole.equals(batched)


def test_a_case_is_never_scored_at_its_own_token(people):
    means, _ = run(SeesOwnToken(), people)
    assert set(means["auc"]) == {0.5}


@pytest.mark.parametrize("people", [[Person("male", {})], [Person("male", {"E11": 20_000, "I10": 20_100})] * 5])
def test_no_cases_or_no_controls_give_no_rows(people):
    assert [len(table) for table in run(SeesOwnToken(), people)] == [0, 0]
