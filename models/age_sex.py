"""The epidemiological baseline: Nelson-Aalen rates by sex and year of age, times a calendar level."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from lifecourse.models.calendar_time import YEARS, Calendar, CalendarTally
from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.risk_sets import (
    Onsets,
    Spans,
    can_have,
    onsets_by_outcome,
    target_days,
    target_sums,
    time_at_risk,
)
from lifecourse.models.scoring import LOWEST_RATE
from lifecourse.models.tokens import DEATH, OUTCOME_GROUPS, SEXES, kind_of, members_of, outcome_group, union_name

AGE_YEARS = 120
# A year of age that expects fewer cases is pooled with its neighbours. With 20, a rate has a standard error of 22%.
MIN_CASES = 20
# Of the log rate per year of age. Adult mortality has a slope of about 0.1.
SLOPE_PRIOR_SD = 0.1
_PILOT_YEARS = 7
_WIDE_REACH = 7
_SLOPES = np.linspace(-0.4, 0.4, 161)
_AGES = np.arange(AGE_YEARS)
_TRENDS = np.exp(_AGES[:, None] * _SLOPES)
_IS_NEAR = (np.abs(_AGES[:, None] - _AGES) <= _PILOT_YEARS).astype(np.float64)
# (ages, reaches)
_SPAN_FIRSTS, _SPAN_STOPS = np.maximum(_AGES[:, None] - _AGES, 0), np.minimum(_AGES[:, None] + _AGES + 1, AGE_YEARS)
_CELLS_IN_CACHE = 2**16

# Day d is the time from age d - 1 to age d.
_YEAR_STARTS = np.ceil(np.arange(AGE_YEARS + 1) * DAYS_PER_YEAR).astype(np.int64) + 1
_DAYS = int(_YEAR_STARTS[-1])
# Each register, and then the sets of them that a union can need.
_REGISTER_SETS = [each for size in (1, 2, 3) for each in combinations(range(len(OUTCOME_GROUPS)), size)]

RATES_SCHEMA = pa.schema(
    {
        "outcome": pa.string(),
        "sex": pa.string(),
        "age_years": pa.int32(),
        "n_cases": pa.int64(),
        "person_years": pa.float64(),
        "cumulative_hazard": pa.float64(),
        "pooled_years": pa.int32(),
        "rate_per_year": pa.float64(),
    }
)
CALENDAR_SCHEMA = pa.schema({"outcome": pa.string(), "year_end": pa.date32(), "level": pa.float64()})


def fit_rates(
    batches: Iterable[Histories], unions: Iterable[Collection[str]] = (), last_day: float = np.nan
) -> tuple[pa.Table, pa.Table]:
    """The rates at the level of a forecast, and each earlier year's level. With no `last_day` there is no calendar.

    Rates have a row per outcome, sex and year of age, for death, each disease that these people have, and each union.
    A union is the first of several of those outcomes, and is named as in I20+I21. The sum of their own rates would be
    too high, since one of them often follows another.
    """
    by_day, by_year = _DailyTally(), CalendarTally(last_day)
    names = sorted({union_name(codes) for codes in unions if len(codes) > 1})
    for histories in batches:
        spans = _by_register_set(time_at_risk(histories))
        by_day.follow(histories, spans)
        by_year.follow(histories, spans)
        for outcome, onsets in onsets_by_outcome(histories, spans, _group, names):
            by_day.add(histories, outcome, onsets)
            by_year.add(histories, outcome, onsets)
    outcomes = sorted(by_day.occurrences)
    with threadpool_limits(1, "blas"):  # the products are small, and threads only wait for each other
        calendar, mean_level = by_year.fit(outcomes, [_group(outcome) for outcome in outcomes])
        # A year of age lies between two of the calendar's ages.
        level = (mean_level[:, :AGE_YEARS] + mean_level[:, 1:]) / 2
        tables = [_outcome_rates(name, *by_day.daily(name), level[..., place]) for place, name in enumerate(outcomes)]
    return pa.concat_tables([RATES_SCHEMA.empty_table(), *tables]), _calendar_table(calendar, outcomes)


def _calendar_table(calendar: Calendar, outcomes: Sequence[str]) -> pa.Table:
    if np.isnan(calendar.last_day):
        return CALENDAR_SCHEMA.empty_table()
    year_ends = np.floor(calendar.last_day - DAYS_PER_YEAR * np.arange(YEARS)[::-1]).astype(np.int32)
    columns = [np.repeat(outcomes, YEARS), np.tile(year_ends, len(outcomes)), calendar.levels[:-1].T.ravel()]
    return pa.table(columns, schema=CALENDAR_SCHEMA)


def _by_register_set(spans: Spans) -> Spans:
    starts = np.column_stack([spans.starts[:, each].max(axis=1) for each in _REGISTER_SETS])
    ends = np.column_stack([spans.ends[:, each].min(axis=1) for each in _REGISTER_SETS])
    return Spans(spans.offsets, starts, np.maximum(starts, ends))


def _group(outcome: str) -> int:
    return _REGISTER_SETS.index(tuple(sorted(set(map(outcome_group, members_of(outcome))))))


class _DailyTally:
    """Who is followed on each day of age, and each outcome's first occurrences at 8 bytes apiece."""

    def __init__(self) -> None:
        self.followed_change = np.zeros((len(_REGISTER_SETS), len(SEXES), _DAYS + 1))
        self.occurrences: defaultdict[str, list[NDArray[np.uint16]]] = defaultdict(list, {DEATH: []})

    def follow(self, histories: Histories, spans: Spans) -> None:
        by_group_and_sex = (np.arange(len(_REGISTER_SETS)), histories.sex[spans.person, None])
        np.add.at(self.followed_change, (*by_group_and_sex, _day(spans.starts) + 1), 1)
        np.add.at(self.followed_change, (*by_group_and_sex, _day(spans.ends) + 1), -1)

    def add(self, histories: Histories, outcome: str, onsets: Onsets) -> None:
        days = map(_day, (onsets.age_days, onsets.start_age_days, onsets.end_age_days))
        self.occurrences[outcome].append(np.stack([histories.sex[onsets.person], *days]).astype(np.uint16))

    def daily(self, outcome: str) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Cases and people at risk, each (sexes, days)."""
        sex, day, start, end = np.concatenate([np.empty((4, 0), np.int64), *self.occurrences[outcome]], axis=1)

        def count(sexes: NDArray[np.int64], days: NDArray[np.int64]) -> NDArray[np.int64]:
            return np.bincount(sexes * (_DAYS + 1) + days, minlength=len(SEXES) * (_DAYS + 1)).reshape(len(SEXES), -1)

        is_case = (start < day) & (day <= end)
        affected_change = count(sex, np.clip(day, start, end) + 1) - count(sex, end + 1)
        at_risk = (self.followed_change[_group(outcome)] - affected_change).cumsum(axis=1)
        return count(sex[is_case], day[is_case])[:, :_DAYS], at_risk[:, :_DAYS]


def _day(age_days: NDArray[np.float32]) -> NDArray[np.int64]:
    return np.clip(np.ceil(age_days), 0, _DAYS - 1).astype(np.int64)


def _outcome_rates(
    outcome: str, daily_cases: NDArray[np.int64], at_risk: NDArray[np.float64], mean_level: NDArray[np.float32]
) -> pa.Table:
    def by_year(daily: NDArray) -> NDArray:
        return np.add.reduceat(daily, _YEAR_STARTS[:-1], axis=1)

    is_possible = can_have([outcome])
    cases, person_years = by_year(daily_cases) * is_possible, by_year(at_risk) * is_possible / DAYS_PER_YEAR
    if not person_years.any():
        return RATES_SCHEMA.empty_table()
    hazard = by_year(daily_cases / np.maximum(at_risk, 1))
    years_observed = np.maximum(by_year(at_risk > 0), 1) / DAYS_PER_YEAR
    # A sex that nobody at risk has takes the other's rates.
    source = np.where(person_years.any(axis=1), [0, 1], [1, 0])
    by_sex = (_pooled(cases[sex], person_years[sex] * mean_level[sex]) for sex in source)
    pooled_rate, pooled_years = map(np.stack, zip(*by_sex, strict=True))
    # A year with no case can have many beside it, as with a disease of infancy. Its own rate would be zero.
    has_own_rate = (pooled_years == 1) & (cases[source] > 0)
    rate = np.where(has_own_rate, (hazard / years_observed / mean_level)[source], pooled_rate)
    columns = [
        pa.repeat(outcome, rate.size),
        pa.array(SEXES).take(np.arange(len(SEXES)).repeat(AGE_YEARS)),
        np.tile(_AGES, len(SEXES)),
        *(values.ravel() for values in (cases, person_years, hazard.cumsum(axis=1), pooled_years, rate)),
    ]
    return pa.table(columns, schema=RATES_SCHEMA).filter(np.repeat(is_possible, AGE_YEARS))


def in_wide_spans(rates: pa.Table) -> pa.Table:
    """The rates for ranking the people that they were fitted on.

    A year of age with a rate of its own ranks its own cases high by chance. A wide span about any age of a band holds
    the whole band, so a case raises the band's rates alike, and their order comes from the ages around it.
    """
    rates = rates.sort_by([(name, "ascending") for name in ("outcome", "sex", "age_years")])
    cases, years, rate = (
        rates[name].to_numpy().reshape(-1, AGE_YEARS).copy() for name in ("n_cases", "person_years", "rate_per_year")
    )
    for row in np.flatnonzero(years.any(axis=1)):
        rate[row] = _pooled(cases[row], years[row], _WIDE_REACH)[0]
    return rates.drop_columns("rate_per_year").append_column("rate_per_year", pa.array(rate.ravel()))


def _pooled(
    cases: NDArray, person_years: NDArray, least_reach: int = 0
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The rate at each age from the narrowest span about it where MIN_CASES are usual, and the span's width.

    Each span gets a Poisson fit that is log-linear in age. A plain mean would thin a disease of old age, such as
    dementia, with the years of youth.
    """
    seen = np.flatnonzero(person_years)
    # Spans are sized by expected cases. Stopping at the twentieth observed case would bias the rate upwards.
    usual_cases = person_years * (cases @ _IS_NEAR) / np.maximum(person_years @ _IS_NEAR, 1e-9)
    running = np.append(0, usual_cases.cumsum())
    reach = (running[_SPAN_STOPS] - running[_SPAN_FIRSTS] < MIN_CASES).sum(axis=1).clip(least_reach)
    first, stop = np.maximum(_AGES - reach, 0), np.minimum(_AGES + reach + 1, AGE_YEARS)

    # Many ages have spans with the same time at risk, and so the same fit.
    spans = seen.searchsorted(first) * (AGE_YEARS + 1) + seen.searchsorted(stop)
    _, one_age, span = np.unique(spans, return_index=True, return_inverse=True)
    in_span = ((first[one_age, None] <= seen) & (seen < stop[one_age, None])).astype(np.float64)  # (spans, ages seen)
    n_cases, age_sum = in_span @ cases[seen], in_span @ (cases[seen] * seen)
    exposure = (in_span * person_years[seen]) @ _TRENDS[seen]  # (spans, slopes)
    fit = _SLOPES * age_sum[:, None] - n_cases[:, None] * np.log(exposure) - (_SLOPES / SLOPE_PRIOR_SD) ** 2 / 2
    best = fit.argmax(axis=1)[span]
    # No trend is carried past the ages at which someone was at risk.
    trend = _TRENDS[_AGES.clip(seen[0], seen[-1]), best]
    return np.maximum(n_cases, 0.5)[span] / exposure[span, best] * trend, stop - first


@dataclass(frozen=True)
class AgeSexModel:
    """A RateModel whose rates are constant within each sex, year of age and calendar year."""

    outcomes: tuple[str, ...]
    rate_per_day: NDArray[np.float32]  # (sexes, AGE_YEARS, outcomes), at the level of a forecast
    union_rate_per_day: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)  # each (sexes, AGE_YEARS)
    calendar: Calendar | None = None
    union_levels: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)  # each (YEARS + 1,)

    @classmethod
    def from_tables(cls, rates: pa.Table, levels: pa.Table) -> Self:
        every = np.sort(pc.unique(rates["outcome"]).to_numpy(zero_copy_only=False).astype(str))
        per_day = np.zeros((len(SEXES), AGE_YEARS, len(every)), dtype=np.float32)
        sex, outcome = (
            pc.index_in(rates["sex"], pa.array(SEXES)),
            pc.index_in(rates["outcome"], pa.array(every, pa.string())),
        )
        cell = tuple(column.to_numpy() for column in (sex, rates["age_years"], outcome))
        per_day[cell] = rates["rate_per_year"].to_numpy() / DAYS_PER_YEAR
        names = every.tolist()
        singles = {name: place for place, name in enumerate(names) if len(members_of(name)) == 1}
        unions = {name: per_day[..., place] for place, name in enumerate(names) if name not in singles}
        calendar, union_levels = None, {}
        levels = levels.filter(pc.is_in(levels["outcome"], pa.array(names, pa.string())))
        if levels.num_rows:
            levels = levels.sort_by([("year_end", "ascending"), ("outcome", "ascending")])
            by_year = np.ones((YEARS + 1, len(names)), dtype=np.float32)
            by_year[:-1] = levels["level"].to_numpy().reshape(YEARS, -1)
            calendar = Calendar(levels["year_end"][-1].value, by_year.take(list(singles.values()), axis=1))
            union_levels = {name: by_year[:, names.index(name)] for name in unions}
        return cls(tuple(singles), per_day.take(list(singles.values()), axis=2), unions, calendar, union_levels)

    def log_hazards(
        self,
        histories: Histories,
        person: NDArray[np.integer],
        age_days: NDArray[np.floating],
        known_by_days: NDArray[np.floating] | None = None,
    ) -> NDArray[np.float32]:
        return self._log_hazards(histories, person, age_days, slice(None))

    def log_hazard_of(
        self,
        outcome: NDArray[np.integer],
        histories: Histories,
        person: NDArray[np.integer],
        age_days: NDArray[np.floating],
        known_by_days: NDArray[np.floating] | None = None,
    ) -> NDArray[np.float32]:
        return self._log_hazards(histories, person, age_days, outcome)

    def _log_hazards(
        self, histories: Histories, person: NDArray[np.integer], age_days: NDArray, outcome: NDArray | slice
    ) -> NDArray[np.float32]:
        log_rates = self._log_rates[histories.sex[person], _year(age_days), outcome]
        if self.calendar:
            year = self.calendar.row(histories.birth_day[person] + age_days)
            # People with no dates all have the last row.
            if isinstance(outcome, slice) and (year == YEARS).all():
                log_rates += np.log(self.calendar.levels[YEARS])
            else:
                log_rates += np.log(self.calendar.levels)[year, outcome]
        return log_rates

    @cached_property
    def _log_rates(self) -> NDArray[np.float32]:
        return np.log(self.rate_per_day.clip(LOWEST_RATE))

    def window_risks(
        self,
        histories: Histories,
        age_days: NDArray[np.float32],
        gap_days: float,
        observed_days: NDArray[np.float32],
        targets: Sequence[Sequence[str]],
    ) -> NDArray[np.float32]:
        """See RateModel. Each part of the window has the level of its calendar year, or that of a forecast."""
        rates = self.rate_per_day.reshape(len(SEXES) * AGE_YEARS, -1)
        target_rate, death_rate = (target_sums(rates, self.outcomes, each) for each in (targets, [[DEATH]]))
        levels = self.calendar.levels if self.calendar else np.ones((1, len(self.outcomes)), dtype=np.float32)
        usual = rates.mean(axis=0, keepdims=True).clip(LOWEST_RATE)
        columns = [*targets, [DEATH]]
        level = target_sums(levels * usual, self.outcomes, columns)  # (years, targets and then death)
        level /= target_sums(usual, self.outcomes, columns).clip(LOWEST_RATE)
        known = set(self.outcomes)
        for place, target in enumerate(targets):
            if (name := union_name(known.intersection(target))) in self.union_rate_per_day:
                target_rate[:, place] = self.union_rate_per_day[name].ravel()
                level[:, place] = self.union_levels.get(name, 1)
        # The deaths that are part of a target do not compete with it.
        own_deaths = [[name for name in target if kind_of(name) in ("death", "cause")] for target in targets]
        own_death_rate, own_death_level = (target_sums(each, self.outcomes, own_deaths) for each in (rates, levels))

        def rates_in(row: NDArray[np.int64], year: NDArray[np.int64]) -> tuple[NDArray, NDArray]:
            """Half the rate of leaving, by the target or by death, and the target's share of it."""
            own_rate = target_rate[row] * level[year, :-1]
            other_deaths = death_rate[row] * level[year, -1:] - own_death_rate[row] * own_death_level[year]
            leaving_rate = own_rate + other_deaths.clip(min=0)
            return leaving_rate / 2, own_rate / np.maximum(leaving_rate, np.finfo(np.float32).tiny)

        # Stacked windows are mostly the same, and so are people who were born on one day.
        facts = np.column_stack([histories.sex, np.nan_to_num(histories.birth_day, nan=np.inf), age_days])
        stacked = observed_days.reshape(-1, len(OUTCOME_GROUPS))
        facts = np.hstack([np.resize(facts, (len(stacked), facts.shape[1])), stacked])
        _, distinct, same_as = np.unique(facts, axis=0, return_index=True, return_inverse=True)
        person, days_left = distinct % len(histories), target_days(stacked[distinct], targets)
        sex, birth_day = histories.sex[person], histories.birth_day[person]
        risk, still_free = np.zeros_like(days_left), np.ones_like(days_left)
        longest, at_once = stacked[distinct].max(axis=1), max(1, _CELLS_IN_CACHE // max(len(targets), 1))
        for middle_days, length_days in self._pieces(birth_day, age_days[person].astype(np.float64) + gap_days):
            if not (longest > 0).any():
                break
            year = self.calendar.row(birth_day + middle_days) if self.calendar else np.zeros_like(sex)
            cells, cell = np.unique((sex * AGE_YEARS + _year(middle_days)) * len(level) + year, return_inverse=True)
            half_rate, share = rates_in(*np.divmod(cells, len(level)))
            length_days = length_days.astype(np.float32)
            for some in (slice(first, first + at_once) for first in range(0, len(person), at_once)):
                days = np.minimum(days_left[some], length_days[some, None])
                # 1 - exp(-x) is 2 tanh(x / 2) / (1 + tanh(x / 2)). NumPy's tanh is several times quicker than expm1.
                half = np.tanh(half_rate[cell[some]] * days)
                leaving = 2 * still_free[some] * half / (1 + half)
                risk[some] += leaving * share[cell[some]]
                still_free[some] -= leaving
                days_left[some] -= days
            longest = longest - length_days
        return risk[same_as].reshape(*observed_days.shape[:-1], len(targets))

    def _pieces(self, birth_day: NDArray[np.float32], opens: NDArray[np.float64]) -> Iterator[tuple[NDArray, NDArray]]:
        """Without end: the middle age and the length of each stretch in which the rates are constant."""
        start, birthday = opens, (np.floor(opens / DAYS_PER_YEAR) + 1) * DAYS_PER_YEAR
        last_age_days = (self.calendar.last_day if self.calendar else np.nan) - birth_day.astype(np.float64)
        while True:
            if (is_dated := start < last_age_days).any():
                turn = np.where(is_dated, np.fmin(start + (last_age_days - start) % DAYS_PER_YEAR, birthday), start)
                yield (start + turn) / 2, turn - start
                start = turn
            yield (start + birthday) / 2, birthday - start
            start, birthday = birthday, birthday + DAYS_PER_YEAR


def _year(age_days: NDArray[np.floating]) -> NDArray[np.int64]:
    return np.minimum(age_days // DAYS_PER_YEAR, AGE_YEARS - 1).astype(np.int64)
