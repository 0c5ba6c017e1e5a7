from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from made_up_histories import CODES, histories_of, in_batches, random_people
from scipy.stats import chi2, norm

from lifecourse.models.metrics.band_auc import band_auc
from lifecourse.models.metrics.band_design import BandDesign
from lifecourse.models.metrics.groupings import ScoredPeople, by_diagnosis, by_earlier_diagnoses, by_person, by_sex
from lifecourse.models.metrics.ranking import Ranking
from lifecourse.models.metrics.subgroup_tests import SubgroupBands, subgroup_tests

DESIGN = BandDesign(ages=(40, 70), gap_months=(0, 12), min_band_cases=6, seed=1)
# Under this rule no case is ever a control, so a score per person can set the AUC.
AUTHORS = replace(DESIGN, authors_rule=True)
N_PEOPLE = 1500
KEYS = np.arange(N_PEOPLE, dtype=np.uint64)


class ByPerson:
    outcomes = CODES

    def __init__(self, scores):
        self.scores = scores.astype(np.float32)

    def log_hazards(self, histories, person, age_days, known_by_days):
        return self.scores[histories.draw_key[person]]


@pytest.fixture(scope="module")
def people():
    return random_people(N_PEOPLE, seed=3)


@pytest.fixture(scope="module")
def has(people):
    return np.array([[code in person.events for code in CODES] for person in people])


def run(scores, histories, *groupings, design=DESIGN):
    result = band_auc(ByPerson(scores), lambda: in_batches(histories, 900), design, groupings=groupings)
    return [pl.from_arrow(table) for table in result]


def test_a_subgroup_has_the_auc_of_its_people_alone_and_auc_stays_as_it_was(people, has):
    scores, histories = np.random.default_rng(0).normal(has), histories_of(people)
    level = np.arange(N_PEOPLE) % 3 - 1
    means, _, subgroups, _ = run(scores, histories, by_sex(), by_person("g", ["a", "b"], KEYS[1:], level[1:]))
    assert means.equals(run(scores, histories)[0])
    for name, members in {"a": level == 0, "b": level == 1, "male": histories.sex == 1}.items():
        alone = run(scores, histories.take(np.flatnonzero(members)))[0].filter(sex="both", gap_months=0)
        ours = subgroups.filter(subgroup=name)
        assert ours["n_cases"].to_list() == alone["n_cases_scored"].to_list() != []
        assert ours.select("auc", "ci_low").to_numpy() == pytest.approx(alone.select("auc", "ci_low").to_numpy())


def test_sources_split_the_cases_and_share_the_controls(people, has):
    keys = np.random.default_rng(1).integers(2**63, size=N_PEOPLE).astype(np.uint64)
    histories = histories_of(people)
    histories.draw_key[:] = keys
    source = (np.arange(N_PEOPLE)[:, None] + np.arange(len(CODES))) % 2
    scores = np.where(has, 2 * source - 1, 0).astype(np.float32)  # one source above all controls, one below
    model = ByPerson(scores)
    model.log_hazards = lambda h, at, *_: scores[np.argsort(keys)[np.searchsorted(np.sort(keys), h.draw_key[at])]]
    key = (keys[:, None] ^ np.arange(len(CODES), dtype=np.uint64))[has]
    grouping = by_diagnosis("source", ["low", "high"], CODES, np.sort(key), source[has][np.argsort(key)])
    result = band_auc(model, lambda: [histories], AUTHORS, groupings=[grouping])
    assert set(pl.from_arrow(result.subgroups).select("subgroup", "auc").rows()) == {("low", 0), ("high", 1)}
    assert result.subgroup_tests["subgroups_differ"].to_pylist() == [True] * len(CODES)


def test_earlier_diagnoses_are_counted_per_person_once_they_are_known(people):
    person = type(people[0])("male", {"bmi_low": 5, **{f"A{i:02}": 10 + i for i in range(21)}})
    histories = histories_of([person, person])
    histories = replace(histories, known_age_days=histories.age_days + 100 * histories.person)
    ages = np.array([0, 13, 14, 18, 19, 28, 29, 20_000])
    levels = by_earlier_diagnoses().level_of(histories, ScoredPeople(np.repeat([0, 1], 8), np.r_[ages, ages + 100]))
    assert levels.tolist() == [0, 0, 1, 1, 2, 2, 3, 3] * 2


def test_a_gap_planted_in_one_disease_and_subgroup_is_found(people, has):
    level = np.arange(N_PEOPLE) % 3
    signal = 1.2 * has
    signal[level == 2, CODES.index("I10")] = 0
    scores = np.random.default_rng(2).normal(signal)
    *_, subgroups, tests = run(scores, histories_of(people), by_person("g", "abc", KEYS, level), design=AUTHORS)
    assert tests.filter("subgroups_differ")["code"].to_list() == ["I10"]
    worst = subgroups.sort("z").row(0, named=True)
    assert (worst["code"], worst["subgroup"], worst["is_outlier"]) == ("I10", "c", True)
    assert worst["auc_difference"] == pytest.approx(0.5 - norm.cdf(1.2 / 2**0.5), abs=0.08)


@pytest.mark.parametrize("authors_rule", [False, True])
def test_without_a_gap_at_most_7_percent_of_repeats_alarm(people, has, authors_rule):
    """People are controls in many bands, always with the same score."""
    repeats, rng = 100, np.random.default_rng(3)
    p_values = []
    histories = histories_of(people)
    for _ in range(repeats):
        grouping = by_person("g", "abc", KEYS, rng.choice(3, N_PEOPLE, p=[0.55, 0.3, 0.15]))
        design = BandDesign((40, 70), (0,), 10**6, 1, authors_rule=authors_rule)
        result = band_auc(ByPerson(rng.normal(has)), lambda: [histories], design, groupings=[grouping])
        p_values += result.subgroup_tests["p_value"].to_pylist()
    assert len(p_values) == repeats * len(CODES)
    assert 0.005 < np.mean(np.array(p_values) < 0.05) <= 0.07


def drawn_bands(n_diseases, cases, auc_by_band, seed, n_controls=150):
    """`cases` is (subgroups, bands). No subgroup differs from another within a band."""
    rng, cases = np.random.default_rng(seed), np.array(cases)
    cells = np.zeros((4, n_diseases, 1, *cases.shape))
    for (level, band), n in np.ndenumerate(cases):
        if n:
            scores = rng.normal(2**0.5 * norm.ppf(auc_by_band[band]), 1, n * n_diseases).astype(np.float32)
            ranking = Ranking(np.repeat(np.arange(n_diseases), n), scores, n_diseases)
            controls = rng.standard_normal((n_diseases, n_controls), np.float32)
            ranking.add_controls(controls)
            cell = ranking.result()
            cells[:, :, 0, level, band] = cell.n_cases, cell.n_controls, cell.auc, cell.auc_variance
    return cells


def compared(cells):
    names = [str(i) for i in range(max(cells.shape))]
    return map(pl.from_arrow, subgroup_tests("g", names, names, SubgroupBands(*cells)))


@pytest.mark.parametrize(
    ("cases", "auc_by_band"),
    [
        ([[60, 60], [6, 7], [8, 6]], [0.7, 0.7]),
        ([[60, 60], [6, 7], [8, 6]], [0.92, 0.92]),
        ([[40, 40, 40], [30, 30, 0]], [0.85, 0.8, 0.6]),
    ],
    ids=["few cases", "high AUC", "a younger subgroup"],
)
def test_the_size_holds_under_bonferroni_where_that_of_the_paper_does_not(cases, auc_by_band):
    repeats, diseases = 400, 20
    subgroups, tests = compared(drawn_bands(repeats * diseases, cases, auc_by_band, seed=4))

    def alarms(p_values):
        family = np.asarray(p_values).reshape(repeats, -1)
        return np.mean(family.min(axis=1) * family.shape[1] < 0.05)

    paper = alarms(chi2.sf(tests["paper_chi_squared"].fill_null(0), len(cases) - 1))
    assert max(alarms(tests["p_value"]), alarms(subgroups["p_value"])) <= 0.07 < paper
    assert tests["p_value"].null_count() == 0
    assert (tests["p_value"] < 0.05).mean() <= 0.07


def test_the_filters_and_the_statistics_of_the_paper():
    cells = np.zeros((4, 2, 1, 3, 2))
    cells[:, 0, 0, 0] = [[10, 10], [99, 99], [0.7, 0.9], [0.002, 0.002]]  # 0.8, with a variance of 0.001
    cells[:, 0, 0, 1] = [[10, 10], [99, 99], [0.5, 0.7], [0.004, 0.008]]  # 0.6, with 0.003
    cells[:, 0, 0, 2, 0] = [10, 99, 0.1, 0.001]  # one band
    cells[:, 1, 0, 0] = cells[:, 0, 0, 0]  # one subgroup
    subgroups, tests = compared(cells)
    assert subgroups.select("code", "subgroup").rows() == [("0", "0"), ("0", "1")]
    assert subgroups["paper_z"].to_list() == pytest.approx([0.05 / 0.001**0.5, -0.15 / 0.003**0.5])
    assert subgroups["auc_difference"].to_list() == pytest.approx([0.2, -0.2])
    assert subgroups["p_bonferroni"].to_list() == pytest.approx(list(4 * norm.sf(abs(subgroups["z"]))))
    assert tests.select("paper_chi_squared", "paper_p_bonferroni").row(0) == pytest.approx((10, chi2.sf(10, 1)))


def test_subgroups_that_share_no_band_are_not_tested():
    subgroups, tests = compared(drawn_bands(1, [[9, 9, 0, 0], [0, 0, 9, 9]], [0.9, 0.9, 0.5, 0.5], seed=0))
    assert subgroups.select("z", "is_outlier").rows() == [(None, False)] * 2
    assert tests.select("p_value", "subgroups_differ").rows() == [(None, False)]
