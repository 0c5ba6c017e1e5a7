"""When people are at risk of an outcome, and how outcomes add up to a target such as cardiovascular disease."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from lifecourse.models.histories import Histories
from lifecourse.models.records import ragged_rows
from lifecourse.models.tokens import DEATH, OUTCOME_GROUPS, SEXES, is_outcome, members_of, only_sex, outcome_group

# Every measure, rate and risk rests on followed time alone. The other two kinds are for lives drawn from birth: only
# those who lived to enter have years before entry, and a wash-out holds the old diseases that a first contact reveals.
TimeKind = Literal["followed", "before_entry", "washout"]
TIME_KINDS: tuple[TimeKind, ...] = get_args(TimeKind)


def can_have(outcomes: Sequence[str]) -> NDArray[np.bool_]:
    """(SEXES, outcomes): whether that sex can have it. For a union such as C50+C61, one of its codes is enough."""
    return np.array([[_can_have(outcome, sex) for outcome in outcomes] for sex in SEXES], dtype=bool)


@cache
def _can_have(outcome: str, sex: str) -> bool:
    return any(only_sex(member) in (None, sex) for member in members_of(outcome))


class Spans(NamedTuple):
    """Stretches of age, each open at its start and closed at its end. A person has one, and one more per absence."""

    offsets: NDArray[np.int64]  # (people + 1,)
    starts: NDArray[np.float32]  # (spans, OUTCOME_GROUPS)
    ends: NDArray[np.float32]  # (spans, OUTCOME_GROUPS): equal to the start where the span is empty

    @property
    def person(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def hold(self, person: NDArray[np.integer], age_days: NDArray[np.floating]) -> NDArray[np.bool_]:
        """(moments, OUTCOME_GROUPS): whether each of these people is seen at each of these ages."""
        if not len(person):
            return np.zeros((0, len(OUTCOME_GROUPS)), dtype=bool)
        offsets, spans = ragged_rows(self.offsets, person)
        age = np.repeat(age_days, np.diff(offsets))[:, None]
        return np.logical_or.reduceat((self.starts[spans] < age) & (age <= self.ends[spans]), offsets[:-1])


def eve_of_records(histories: Histories) -> NDArray[np.float32]:
    """The day before records start, so that a wash-out includes their first day, which is often the first contact."""
    return np.maximum(histories.records_start_age_days - 1, 0)


def time_at_risk(histories: Histories, kind: TimeKind = "followed") -> Spans:
    """When each register would have seen an event: from entry, after any wash-out, and while the person is present.

    Death has no wash-out, and only followed time. Within these spans a person is at risk of an outcome until they have
    it, if their sex can have it: `cases` and `outcome_spans` apply that.
    """
    firsts, lasts = histories.absence_offsets[:-1], histories.absence_offsets[1:]
    leaves, returns, washout_ends = histories.absence_age_days.T
    arrives = np.insert(returns, firsts, 0)
    settles = np.insert(washout_ends, firsts, histories.washout_end_age_days)
    leaves = np.insert(leaves, lasts, np.inf)
    offsets = histories.absence_offsets + np.arange(len(histories) + 1)
    person = np.repeat(np.arange(len(histories)), np.diff(offsets))
    entry = histories.entry_age_days[person]
    # Records that start during an absence start with the return; an absence before them changes nothing.
    arrives = np.maximum(arrives, eve_of_records(histories)[person])
    settles = np.maximum(settles, histories.washout_end_age_days[person])
    start, end = {
        "followed": (np.maximum(settles, entry), leaves),
        "before_entry": (settles, np.minimum(leaves, entry)),
        "washout": (arrives, np.minimum(leaves, settles)),
    }[kind]
    starts, ends = (np.repeat(ages[:, None], len(OUTCOME_GROUPS), axis=1) for ages in (start, end))
    death = outcome_group(DEATH)
    starts[:, death] = np.maximum(np.insert(returns, firsts, 0), entry)
    ends[:, death] = leaves if kind == "followed" else 0
    return Spans(offsets, starts, np.maximum(starts, np.minimum(ends, histories.end_age_days[person])))


def cases(histories: Histories, spans: Spans) -> NDArray[np.bool_]:
    """(positions,): whether a token is a case, that is, an outcome that occurred in its time at risk."""
    names, token, person = histories.names, histories.token, histories.person
    is_possible = can_have(names) & np.array([is_outcome(name) for name in names], dtype=bool)
    group = np.array([outcome_group(name) for name in names], dtype=np.int64)[token]
    is_seen = spans.hold(person, histories.age_days)[np.arange(len(token)), group]
    return is_seen & is_possible[histories.sex[person], token]


class OutcomeSpans(NamedTuple):
    person: NDArray[np.int64]
    start_age_days: NDArray[np.float32]
    end_age_days: NDArray[np.float32]
    is_case: NDArray[np.bool_]  # the span ends with the outcome


def outcome_spans(histories: Histories, spans: Spans, outcome: str) -> OutcomeSpans:
    """The time at risk of one outcome, with no empty span."""
    onset = np.full(len(histories), np.inf, dtype=np.float32)
    found = histories.indices_in([outcome]) == 0
    np.minimum.at(onset, histories.person[found], histories.age_days[found])
    person, group = spans.person, outcome_group(outcome)
    start, end = spans.starts[:, group], np.minimum(spans.ends[:, group], onset[person])
    kept = (start < end) & can_have([outcome])[histories.sex[person], 0]
    return OutcomeSpans(person[kept], start[kept], end[kept], (end == onset[person])[kept])


class Onsets(NamedTuple):
    """Of one outcome: a row for each span of each person who has it."""

    person: NDArray[np.int64]
    age_days: NDArray[np.float32]
    delay_days: NDArray[np.float32]  # until it was known
    start_age_days: NDArray[np.float32]
    end_age_days: NDArray[np.float32]

    @property
    def is_case(self) -> NDArray[np.bool_]:
        return (self.start_age_days < self.age_days) & (self.age_days <= self.end_age_days)

    @property
    def leaves_age_days(self) -> NDArray[np.float32]:
        """From here to the end of the span, the person is followed and no longer at risk."""
        return np.clip(self.age_days, self.start_age_days, self.end_age_days)


def onsets_by_outcome(
    histories: Histories, spans: Spans, group_of: Callable[[str], int] = outcome_group, unions: Iterable[str] = ()
) -> Iterator[tuple[str, Onsets]]:
    """For tallies of many outcomes, which take each one's lost time from that of its register.

    A union is named as in I20+I21, and comes with the first of its codes.
    """
    person = histories.person
    stops = np.bincount(histories.token, minlength=len(histories.names)).cumsum()
    found = dict(zip(histories.names, np.split(np.argsort(histories.token, kind="stable"), stops[:-1]), strict=True))
    for union in unions:
        positions = np.flatnonzero(histories.indices_in(members_of(union)) >= 0)
        found[union] = positions[np.diff(person[positions], prepend=-1) > 0]
    for name, positions in found.items():
        if len(positions) and is_outcome(name):
            offsets, own = ragged_rows(spans.offsets, person[positions])
            positions, group = np.repeat(positions, np.diff(offsets)), group_of(name)
            age, known = histories.age_days[positions], histories.known_age_days[positions]
            yield name, Onsets(person[positions], age, known - age, spans.starts[own, group], spans.ends[own, group])


def target_days(observed_days: NDArray[np.float32], targets: Sequence[Sequence[str]]) -> NDArray[np.float32]:
    """(..., people, targets): the days observed in the shortest of each target's groups."""
    groups = [tuple(sorted({outcome_group(outcome) for outcome in target})) for target in targets]
    kinds = {kind: place for place, kind in enumerate(sorted(set(groups)))}
    days = np.zeros((*observed_days.shape[:-1], len(kinds)), dtype=np.float32)
    for kind, place in kinds.items():
        days[..., place] = observed_days[..., kind].min(axis=-1)
    return days.take([kinds[kind] for kind in groups], axis=-1)


def target_sums(
    rates: NDArray[np.float32], outcomes: Sequence[str], targets: Sequence[Sequence[str]]
) -> NDArray[np.float32]:
    """(rows, targets) from (rows, outcomes): the sum over those of each target's members that have a rate."""
    column = {outcome: place for place, outcome in enumerate(outcomes)}
    members = [[column[outcome] for outcome in target if outcome in column] for target in targets]
    sums = rates.take([columns[0] if columns else 0 for columns in members], axis=1)
    for target, columns in enumerate(members):
        if len(columns) != 1:
            sums[:, target] = rates[:, columns].sum(axis=1)
    return sums
