from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest
from made_up_histories import CODES, Person, histories_of, in_batches, random_people
from sklearn.metrics import roc_auc_score

from lifecourse.models.knots import with_random_knots
from lifecourse.models.metrics.band_auc import band_auc
from lifecourse.models.metrics.band_design import BandDesign
from lifecourse.models.metrics.band_samples import band_sample
from lifecourse.models.workers import in_order

DESIGN = BandDesign(ages=(40, 72), gap_months=(0, 60), min_band_cases=3, seed=5, authors_rule=True)
AT_RISK = replace(DESIGN, authors_rule=False)
OUTCOMES = (*CODES, "death")


class ByPerson:
    """One score per person and outcome, so that it does not matter which of a control's positions is drawn."""

    outcomes = OUTCOMES

    def __init__(self, scores):
        self.scores = scores.astype(np.float32)

    def log_hazards(self, histories, person, age_days, known_by_days=None):
        return self.scores[histories.draw_key[person]]


class SeesOwnToken:
    """Of the published kind. It has no hazards, so the authors' rule must ask it by position."""

    outcomes, is_published = OUTCOMES, True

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


def test_under_the_authors_rule_every_band_equals_a_plain_calculation(people, model):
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


class Recorder(ByPerson):
    """Keeps the days on which each person is asked about, with the gap in months."""

    def __init__(self, scores):
        self.scores, self.asked = scores, set()

    def log_hazards(self, histories, person, age_days, known_by_days):
        assert np.isnan(histories.birth_day).all() and (known_by_days < age_days).all()
        gaps = np.round((age_days - known_by_days) / 365.25 * 12)
        self.asked |= set(zip(histories.draw_key[person].tolist(), age_days.tolist(), gaps.tolist(), strict=True))
        return self.scores[histories.draw_key[person]]


def test_by_default_every_band_holds_the_cases_and_the_drawn_days_that_are_at_risk(people, model):
    recorder, histories = Recorder(model.scores), histories_of(people)
    dated = replace(histories, birth_day=np.zeros(len(people), np.float32))
    bands = pl.from_arrow(band_auc(recorder, lambda: [dated], AT_RISK).bands)
    # With nobody ill, the same days are drawn, and no other is asked about.
    well, drawn = [replace(person, events={}) for person in people], Recorder(model.scores)
    sample = band_sample(drawn, histories_of(well), AT_RISK)
    sample.scores(sample.moment[sample.band >= 0])
    assert drawn.asked <= recorder.asked
    assert len(bands) > 50
    for code, sex, gap, band, n_cases, n_controls, auc, _ in bands.iter_rows():
        cases, controls = [], []
        onsets = [(i, person.events[code], gap) for i, person in enumerate(people) if code in person.events]
        for group, days in ((cases, onsets), (controls, drawn.asked)):
            for i, age, its_gap in days:
                person = people[i]
                is_in_band = (person.sex, its_gap) == (sex, gap) and band <= age / 365.25 < min(band + 5, 72)
                is_seen = max(person.entry, person.records_start + gap / 12 * 365.25 - 1) < age <= person.span(code)[1]
                if is_in_band and is_seen and (group is cases or age < person.events.get(code, np.inf)):
                    group.append(i)
        scores = model.scores[[*cases, *controls], OUTCOMES.index(code)]
        assert (n_cases, n_controls) == (len(cases), len(controls))
        assert auc == pytest.approx(roc_auc_score([1] * n_cases + [0] * n_controls, scores))


@pytest.mark.parametrize("design", [AT_RISK, DESIGN])
def test_batches_and_threads_change_nothing(people, model, design):
    batches = in_batches(histories_of(people), 37)
    with ThreadPoolExecutor(3) as workers:
        batched = band_auc(model, lambda: batches, design, each=partial(in_order, workers, 3))
    for whole, table in zip(run(model, people, design), batched[:2], strict=True):
        assert whole.equals(pl.from_arrow(table))


def test_a_case_is_never_scored_at_its_own_token(people):
    means, _ = run(SeesOwnToken(), people)
    assert set(means["auc"]) == {0.5}


@pytest.mark.parametrize("people", [[Person("male", {})], [Person("male", {"E11": 20_000, "I10": 20_100})] * 5])
def test_no_cases_or_no_controls_give_no_rows(people):
    assert [len(table) for table in run(SeesOwnToken(), people)] == [0, 0]


def test_with_no_time_at_risk_there_are_no_rows(model):
    people = [Person("male", {"E11": 20_000}, entry=30_000)] * 5
    assert [len(table) for table in run(model, people, AT_RISK)] == [0, 0]
