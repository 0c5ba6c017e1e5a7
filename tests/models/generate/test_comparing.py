"""Incidence, hits and burden against plain calculations."""

import math
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from made_up_histories import CODES, Person, histories_of, in_batches, known_age, random_people

from lifecourse.models.calendar_time import YEARS, Calendar
from lifecourse.models.generate.history_edits import followed_until
from lifecourse.models.generate.incidence import IncidenceComparison, Tally
from lifecourse.models.generate.lives import known_at
from lifecourse.models.generate.outlook import Burden, Hits

YEAR = 365.25
OUTCOMES = (*CODES, "death")


def compared(real, generated, ages):
    incidence = IncidenceComparison(OUTCOMES, ages)
    for batch in in_batches(histories_of(real), 70):
        incidence.add_real(batch)
    incidence.add_generated(histories_of(generated))
    return pl.from_arrow(incidence.by_band()), pl.from_arrow(incidence.rate_ratios())


def plainly(people, code, low_years, high_years):
    n_people = n_cases = days = 0
    for person in people:
        start, end = person.span(code)
        start, end = max(start, person.entry, math.ceil(low_years * YEAR)), min(end, math.ceil(high_years * YEAR))
        onset = person.events.get(code, math.inf)
        if min(onset, end) > start:
            n_people, n_cases, days = n_people + 1, n_cases + (onset <= end), days + min(onset, end) - start
    return n_people, n_cases, pytest.approx(days / YEAR)


def test_cases_and_time_respect_entry_the_records_and_each_register():
    real, generated = random_people(200, 0), random_people(150, 1)
    bands, ratios = compared(real, generated, (42, 73))
    edges = [42, 45, 50, 55, 60, 65, 70, 73]
    assert len(bands) == 2 * 7 * len(OUTCOMES)
    for row in bands.iter_rows(named=True):
        low = row["band_start_years"]
        ours, theirs = (
            plainly([p for p in people if p.sex == row["sex"]], row["code"], low, edges[edges.index(low) + 1])
            for people in (real, generated)
        )
        assert (row["n_people"], row["n_cases"], row["person_years"]) == ours
        assert (row["n_generated"], row["generated_person_years"]) == theirs[1:]
    for code, *counts in ratios.select("code", "n_people", "n_cases").rows():
        assert tuple(counts) == plainly(real, code, 42, 73)[:2]


def test_time_is_counted_day_by_day_without_absences_and_the_other_sex_and_at_each_years_level():
    rng, people = np.random.default_rng(0), histories_of(random_people(40, 2))
    leaves = people.entry_age_days + 500
    people = replace(
        people,
        names=tuple(name.replace("C50", "C61") for name in people.names),
        washout_end_age_days=people.entry_age_days + 200,
        absence_offsets=np.arange(41),
        absence_age_days=leaves[:, None] + np.float32([0, 900, 1000]),
        birth_day=rng.integers(-12_000, -3000, 40).astype(np.float32),
    )
    outcomes, day = ("C61", "I10", "death"), np.arange(math.ceil(40 * YEAR), math.ceil(80 * YEAR)) + 1
    calendar = Calendar(15_000, rng.uniform(0.3, 3, (YEARS + 1, 3)).astype(np.float32))
    plain, dated = (Tally(outcomes, (40, 80), calendar=each) for each in (None, calendar))
    plain.add(people), dated.add(people)
    for place, (code, group) in enumerate(zip(outcomes, (1, 0, 2), strict=True)):
        onset, since = known_age(people, code)[:, None], day - people.entry_age_days[:, None]
        start, back = (0, 1400) if code == "death" else (200, 1500)
        at_risk = (((start < since) & (since <= 500)) | (since > back)) & (day <= people.end_age_days[:, [group]])
        at_risk &= (day <= onset) & ((people.sex[:, None] == 1) | (code != "C61"))
        found = [counts[0, 0, place] for counts in (plain.people, plain.cases, plain.days)]
        assert found == [at_risk.any(axis=1).sum(), (at_risk & (day == onset)).sum(), at_risk.sum()]
        level = calendar.levels[calendar.row(people.birth_day[:, None] + day - 0.5), place]
        assert dated.days[0, 0, place] == pytest.approx(level[at_risk].sum(dtype=float), rel=2e-4)


def test_a_history_holds_only_what_was_known():
    people = histories_of([Person("male", {"E11": 100, "I10": 150})])
    known = known_at(replace(people, known_age_days=np.float32([0, 201, 200])), 200)
    assert [known.names[token] for token in known.token] == ["male", "I10"]


def test_the_rate_ratio_is_that_of_a_poisson_regression_on_sex_and_band():
    generated = random_people(3000, 1)
    for person in generated[:1500]:
        person.events.pop("I10", None)
    for person in generated[::2]:
        person.sex = "male"
    bands, ratios = compared(random_people(3000, 0), generated, (40, 80))
    rows = bands.filter(code="I10")
    design = np.c_[np.repeat([0, 1], len(rows)), np.tile(np.eye(len(rows)), (2, 1))]
    cases = [*rows["n_cases"], *rows["n_generated"]]
    years = [*rows["person_years"], *rows["generated_person_years"]]
    fit = sm.GLM(np.array(cases), design, sm.families.Poisson(), exposure=np.array(years)).fit()
    found = ratios.filter(code="I10").select("rate_ratio", "ci_low", "ci_high").row(0)
    assert found == pytest.approx(np.exp([fit.params[0], *fit.conf_int()[0]]), rel=0.03) and found[2] < 0.7


def at(years):
    return round(years * YEAR)


REAL = histories_of(
    [
        Person("female", {"smoking_high": at(55), "E11": at(50), "I10": at(60.5), "I21": at(61.5)}),
        Person("male", {"smoking_high": at(61), "I10": at(60.2), "C50": at(61.5)}, ends=(at(62), at(61), at(62))),
    ]
)
WHOLE = histories_of(
    [
        Person("female", {"smoking_high": at(55), "E11": at(50), "I10": at(63.5), "C50": at(60.5)}),
        Person("male", {"I21": at(61.5), "C50": at(61.5), "E11": at(63)}),
    ]
)
FOLLOWED = followed_until(WHOLE, REAL.end_age_days)


def test_a_hit_is_a_real_case_that_the_same_persons_generated_life_has():
    hits = Hits(CODES, (60, 64))
    hits.add(REAL, FOLLOWED)
    assert pl.from_arrow(hits.table()).rows() == [
        (1, 2, 2, 1, 0.5, 1),
        (2, 2, 1, 0, 0.0, 1),
        (3, 1, 0, 0, None, 0),
        (4, 1, 0, 0, None, 1),
    ]


def test_burden_groups_by_what_was_known_and_expects_beyond_follow_up():
    burden = Burden(OUTCOMES, (60, 64), {"diabetes": ["E11"], "cvd": ["I21"]}, "any")
    burden.add(known_at(REAL, at(60)), REAL, FOLLOWED, WHOLE)
    table = pl.from_arrow(burden.table())
    columns = ("n_people", "n_cases", "n_generated", pl.col("person_years").round(1), "expected_per_person")
    rows = {row[:2]: row[2:] for row in table.filter(outcome="any").select("grouping_name", "level", *columns).rows()}
    assert rows["smoking", "high"] == rows["had_diabetes", "yes"] == rows["sex", "female"] == (1, 2, 2, 4, 2)
    assert rows["smoking", "unknown"] == rows["had_diabetes", "no"] == (1, 1, 1, 2, 3)
    assert rows["all", "all"] == rows["had_cvd", "no"] == rows["earlier_diseases", "0-2"] == (2, 3, 3, 6, 2.5)
    assert table.filter(outcome="E11", grouping_name="all").select(columns).row(0) == (1, 0, 0, 2, 0.5)
