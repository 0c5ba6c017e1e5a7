"""What is known of people on a day, as the columns that a Cox model can choose from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.tokens import LIFESTYLE, SEXES, is_named, kind_of

Form = Literal["present", "last_year", "value", "value_squared", "unknown", "count", "count_last_year"]

_HABITS = ("bmi", "smoking", "alcohol")
_COUNTED = {"diagnoses": "disease", "drugs": "drug", "procedures": "procedure"}
_FORMS_OF_TOKENS: tuple[Form, ...] = ("present", "last_year", "value", "value_squared")
_COUNTS: tuple[Form, ...] = ("count", "count_last_year")
_OUTER_SHARE = 0.005  # of a measurement's values at each end, which are moved in to the rest


class Term(NamedTuple):
    predictor: str
    form: Form


_FIXED = (
    Term("age", "value"),
    Term("age", "value_squared"),
    Term("male", "present"),
    Term("year", "value"),
    *(Term(habit, "unknown") for habit in _HABITS),
    *(Term(kind, form) for kind in _COUNTED for form in _COUNTS),
)
ALWAYS = _FIXED[:4]


@dataclass(frozen=True)
class Known:
    """People on a day, and the latest record of each of their tokens."""

    age_years: NDArray[np.float64]  # (people,)
    is_male: NDArray[np.int64]  # (people,)
    year: NDArray[np.float64]  # (people,): NaN where dates are not calendar dates
    names: tuple[str, ...]
    person: NDArray[np.int32]  # (records,), like the next three
    token: NDArray[np.int32]
    days_ago: NDArray[np.float32]
    value: NDArray[np.float32]

    @classmethod
    def of(cls, histories: Histories, age_days: NDArray[np.float32], kinds: Collection[str]) -> Self:
        """The histories must end at `age_days`. `kinds` are the kinds of record to read besides them."""
        names, no_value = histories.names, np.full(len(histories.token), np.nan, dtype=np.float32)
        parts = [(histories.person.astype(np.int32), histories.token, histories.known_age_days, no_value)]
        if histories.records:
            is_read = np.array([kind_of(name) in kinds for name in histories.records.names])
            latest = histories.records.latest()
            latest = latest.keep(is_read[latest.token])
            parts.append((latest.person, latest.token + len(names), latest.known_age_days, latest.value))
            names += latest.names
        person, token, known_age_days, value = map(np.concatenate, zip(*parts, strict=True))
        age_years = age_days.astype(np.float64) / DAYS_PER_YEAR
        year = 1970 + (histories.birth_day.astype(np.float64) + age_days) / DAYS_PER_YEAR
        return cls(age_years, histories.sex, year, names, person, token, age_days[person] - known_age_days, value)

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        """Of batches with the same names."""
        starts = np.cumsum([0, *(len(batch.age_years) for batch in batches[:-1])], dtype=np.int32)
        person = np.concatenate([batch.person + start for batch, start in zip(batches, starts, strict=True)])
        arrays = ("age_years", "is_male", "year", "token", "days_ago", "value")
        parts = {name: np.concatenate([getattr(batch, name) for batch in batches]) for name in arrays}
        return cls(names=batches[0].names, person=person, **parts)


class Scale(NamedTuple):
    """Of one number, or with arrays of many."""

    low: float
    high: float
    is_log: bool
    centre: float
    unit: float

    @classmethod
    def of(cls, values: NDArray[np.floating]) -> Self:
        """In standard deviations, of the logarithm where the upper tail is long."""
        low, median, high = np.quantile(values.astype(np.float64), [_OUTER_SHARE, 0.5, 1 - _OUTER_SHARE])
        is_log = bool(low > 0 and high - median > 2 * (median - low))
        read = cls(low, high, is_log, 0, 1).apply(values)
        return cls(low, high, is_log, read.mean(), float(f"{read.std():.2g}") if high > low else np.inf)

    def apply(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        values = np.clip(values.astype(np.float64), self.low, self.high)
        return (np.log(values, out=values, where=self.is_log) - self.centre) / self.unit


@dataclass(frozen=True)
class Predictors:
    """A measurement that is missing has the mean value, and lacks the term `present`."""

    tokens: tuple[str, ...]
    scales: dict[str, Scale]  # of age, the year and each measurement

    @classmethod
    def of(cls, train: Known) -> Self:
        has_value = np.flatnonzero(~np.isnan(train.value))
        has_value = has_value[np.argsort(train.token[has_value], kind="stable")]
        tokens, starts = np.unique(train.token[has_value], return_index=True)
        series = np.split(train.value[has_value], starts)[1:]
        scales = {train.names[token]: Scale.of(values) for token, values in zip(tokens, series, strict=True)}
        for name, values in (("age", train.age_years), ("year", np.nan_to_num(train.year))):
            scales[name] = Scale(values.min(), values.max(), False, values.mean(), 10)
        # The middle level of a habit is the reference.
        left_out = {*SEXES, *(f"{habit}_mid" for habit in _HABITS), *filter(is_named, train.names)}
        return cls(tuple(sorted({train.names[token] for token in np.unique(train.token)} - left_out)), scales)

    @property
    def terms(self) -> list[Term]:
        return [*_FIXED, *(Term(token, form) for form in _FORMS_OF_TOKENS for token in self.tokens)]

    def matrix(self, known: Known) -> sparse.csc_array:
        """(people, terms)"""
        n_people, place = len(known.age_years), {token: column for column, token in enumerate(self.tokens)}
        column = np.array([place.get(name, -1) for name in known.names])[known.token]
        is_recent = known.days_ago < DAYS_PER_YEAR

        def is_among(names: Collection[str]) -> NDArray[np.bool_]:
            return np.array([name in names for name in known.names])[known.token]

        def count(is_counted: NDArray[np.bool_]) -> NDArray[np.int64]:
            return np.bincount(known.person[is_counted], minlength=n_people)

        def block(is_kept: NDArray[np.bool_], values: NDArray[np.float64] | float) -> sparse.coo_array:
            cells = known.person[is_kept], column[is_kept]
            return sparse.coo_array((np.broadcast_to(values, len(cells[0])), cells), (n_people, len(self.tokens)))

        age = self.scales["age"]
        fixed = [(known.age_years - age.centre) / age.unit, age.apply(known.age_years) ** 2, known.is_male]
        fixed.append(self.scales["year"].apply(np.nan_to_num(known.year)))
        fixed += [count(is_among([name for name in LIFESTYLE if name.startswith(habit)])) == 0 for habit in _HABITS]
        for kind in _COUNTED.values():
            is_counted = is_among({name for name in known.names if kind_of(name) == kind})
            fixed += [np.log2(1 + count(chosen)) for chosen in (is_counted, is_counted & is_recent)]

        is_known, is_measured = column >= 0, is_among(self.scales)
        by_name = np.array([self.scales.get(name, age) for name in known.names], dtype=np.float64)
        low, high, is_log, centre, unit = by_name[known.token[is_measured]].T
        value = Scale(low, high, is_log > 0, centre, unit).apply(known.value[is_measured])
        blocks = [
            sparse.coo_array(np.column_stack(fixed).astype(np.float64)),
            block(is_known, 1.0),
            block(is_known & is_recent & ~is_among(LIFESTYLE), 1.0),
            *(block(is_measured, values) for values in (value, value**2)),
        ]
        matrix = sparse.hstack(blocks, format="csc")
        matrix.eliminate_zeros()
        return matrix
