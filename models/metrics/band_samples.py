"""The cases and controls of an AUC within age bands, by either rule, and the moments at which they are scored."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.knots import uniform_draws, with_random_knots
from lifecourse.models.metrics.band_design import BandDesign
from lifecourse.models.quadrature import age_grid
from lifecourse.models.risk_sets import TIME_KINDS, can_have, cases, time_at_risk
from lifecourse.models.scoring import RateModel, log_hazard_of
from lifecourse.models.tokens import DEATH, OUTCOME_GROUPS, SEXES, outcome_group

# "No gap" still hides the tokens of the same day.
SHORTEST_GAP_DAYS = 0.1
# Keeps these draws apart from a person's others.
_CONTROL_DRAWS = 2**40

Indices = NDArray[np.int64]


@runtime_checkable
class PublishedModel(Protocol):
    """The published architecture reads `no_event` tokens, and has rates only at the positions of a history."""

    @property
    def is_published(self) -> bool: ...

    def log_rates(self, histories: Histories, positions: Indices) -> NDArray[np.float32]: ...


@dataclass(frozen=True)
class BandSample:
    """A target is a case or a control. At each gap it has a band, and is scored at a moment."""

    histories: Histories
    person: Indices  # (moments,): in rising order
    known_by_days: NDArray[np.floating]  # (moments,): the model reads the tokens known by this age
    free_until_days: NDArray[np.floating]  # (moments,): someone with the outcome by this age is no control
    scores: Callable[[Indices], NDArray[np.float32]]  # (some moments, outcomes)
    own_scores: Callable[[Indices, Indices], NDArray[np.float32]]  # of one outcome at each of some moments
    moment: Indices  # (gaps, targets)
    band: Indices  # (gaps, targets): -1 for none
    cases: Indices  # their targets, at any age
    case_position: Indices  # (cases,): in the histories
    controls: dict[tuple[int, int, int], Indices]  # their targets, by gap, band and outcome group


def of_one_sex(batches: Iterable[Histories], most_people: int) -> Iterator[Histories]:
    for histories in batches:
        for sex in range(len(SEXES)):
            people = np.flatnonzero(histories.sex == sex)
            for start in range(0, len(people), most_people):
                yield histories.take(people[start : start + most_people])


def band_sample(model: RateModel, histories: Histories, design: BandDesign) -> BandSample:
    return (_by_authors_rule if design.authors_rule else _from_time_at_risk)(model, histories, design)


def _from_time_at_risk(model: RateModel, histories: Histories, design: BandDesign) -> BandSample:
    """Incidence density sampling: the controls are a fair sample of the days at risk from which the cases arose.

    One day is drawn from the whole of each band, and kept if it is at risk. To draw among a person's own days would
    give a short stay the weight of a long one, and so make the controls younger or sicker than those at risk.
    Nothing that happens later decides who is a control. Calendar time is hidden, as it tells only of recording.
    """
    spans, undated = time_at_risk(histories), histories.undated()
    edges = age_grid(*design.ages)[design.edges_years - design.ages[0]]
    draws = uniform_draws(design.seed, histories.draw_key[:, None], _CONTROL_DRAWS, design.edges_years[:-1])
    drawn_age = (edges[:-1] + 1 + np.floor(draws * np.diff(edges))).astype(np.float32).ravel()
    drawn_person = np.repeat(np.arange(len(histories)), design.n_bands)
    is_seen = spans.hold(drawn_person, drawn_age)
    kept = is_seen.any(axis=1)
    is_seen = is_seen[kept]

    case_position = np.flatnonzero(cases(histories, spans) & (histories.indices_in(model.outcomes) >= 0))
    person = np.append(drawn_person[kept], histories.person[case_position])
    age = np.append(drawn_age[kept], histories.age_days[case_position])
    gap_days = np.array(design.gap_months)[:, None] * DAYS_PER_YEAR / 12
    # Before their records start, a person has no history to be ranked by.
    has_history = (gap_days == 0) | (age - gap_days >= histories.records_start_age_days[person])
    band = np.where(has_history, design.band_at(age), -1)

    # Cases of one day share their moments.
    _, first, day = np.unique(_on_one_axis(person, age), return_index=True, return_inverse=True)
    n_gaps = len(gap_days)
    moment_person, moment_age = np.repeat(person[first], n_gaps), np.repeat(age[first], n_gaps)
    known_by = (age[first] - gap_days - SHORTEST_GAP_DAYS).T.ravel().astype(np.float32)
    return BandSample(
        histories,
        moment_person,
        known_by,
        free_until_days=moment_age,
        scores=lambda some: model.log_hazards(undated, moment_person[some], moment_age[some], known_by[some]),
        own_scores=lambda some, outcome: log_hazard_of(
            model, outcome, undated, moment_person[some], moment_age[some], known_by[some]
        ),
        moment=day * n_gaps + np.arange(n_gaps)[:, None],
        band=band,
        cases=len(is_seen) + np.arange(len(case_position)),
        case_position=case_position,
        controls={
            (gap, place, group): np.flatnonzero((band[gap, : len(is_seen)] == place) & is_seen[:, group])
            for gap, place, group in np.ndindex(n_gaps, design.n_bands, len(OUTCOME_GROUPS))
        },
    )


def _by_authors_rule(model: RateModel, plain: Histories, design: BandDesign) -> BandSample:
    """As Shmatko et al. (Nature, 2025). Every token since the start of records is a target, `no_event` included.

    It is scored at the person's last token more than the gap before it, and falls in that token's band. A disease's
    controls are the people who never get it, with one random target each per band.
    """
    histories, undated = with_random_knots(plain, design.seed), plain.undated()
    person, age = histories.person, histories.age_days
    is_seen = np.any([time_at_risk(histories, kind).hold(person, age) for kind in TIME_KINDS], axis=0)
    # The first day of records is part of a wash-out, and for the authors it is history.
    is_seen[age <= histories.records_start_age_days[person], : outcome_group(DEATH)] = False
    timeline = _on_one_axis(person, age)
    gap_days = np.maximum(np.array(design.gap_months) * DAYS_PER_YEAR / 12, SHORTEST_GAP_DAYS)
    scored_at = np.searchsorted(timeline, timeline - gap_days[:, None]) - 1
    band = np.where(scored_at >= histories.offsets[person], design.band_at(age)[scored_at], -1)

    place = np.arange(len(person)) - histories.offsets[person]
    shuffled = np.argsort(person + uniform_draws(design.seed, place, histories.draw_key[person]))
    controls = {}
    for gap, each_band in np.ndindex(len(gap_days), design.n_bands):
        in_band = shuffled[band[gap, shuffled] == each_band]
        for group in range(len(OUTCOME_GROUPS)):
            targets = in_band[is_seen[in_band, group]]
            controls[gap, each_band, group] = targets[np.diff(person[targets], prepend=-1) > 0]

    def scores(positions: Indices) -> NDArray[np.float32]:
        if isinstance(model, PublishedModel) and model.is_published:
            return model.log_rates(histories, positions)
        return model.log_hazards(undated, person[positions], age[positions], age[positions])

    def own_scores(positions: Indices, outcome: Indices) -> NDArray[np.float32]:
        distinct, row = np.unique(positions, return_inverse=True)
        return scores(distinct)[row, outcome]

    found = _seen_outcomes(histories, model.outcomes, is_seen)
    never = np.full(len(age), np.inf)
    return BandSample(histories, person, age, never, scores, own_scores, scored_at, band, found, found, controls)


def _seen_outcomes(histories: Histories, outcomes: Sequence[str], is_seen: NDArray[np.bool_]) -> Indices:
    outcome = histories.indices_in(outcomes)
    found = np.flatnonzero(outcome >= 0)
    group = np.array([outcome_group(name) for name in outcomes])[outcome[found]]
    return found[is_seen[found, group] & can_have(outcomes)[histories.sex[histories.person[found]], outcome[found]]]


def _on_one_axis(person: Indices, age_days: NDArray[np.floating]) -> NDArray[np.float64]:
    return person * (np.ceil(age_days.max(initial=0), dtype=np.float64) + 1) + age_days
