"""Dates that are not written as YYYY-MM-DD. Each distinct spelling is read once, however many rows hold it."""

import calendar
import re
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date, time, timedelta
from typing import NamedTuple, TypeVar

from lifecourse.assets.errors import InputError
from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.kinds import DayOrigin, ReadOptions

K = TypeVar("K")

# More distinct spellings than there are days in a thousand years are not dates.
MOST_SPELLINGS = 400_000

_ENGLISH = "january february march april may june july august september october november december"
_DANISH = "januar februar marts april maj juni juli august september oktober november december"
_MONTHS = {
    name[:length]: number
    for names in (_ENGLISH, _DANISH)
    for number, name in enumerate(names.split(), 1)
    for length in (3, 4, None)
}
_ORIGINS: dict[DayOrigin, date] = {"sas": date(1960, 1, 1), "excel": date(1899, 12, 30), "r": date(1970, 1, 1)}
_NUMBER = re.compile(r"-?\d+")
_YEAR_OR_MONTH = re.compile(r"((?:18[5-9]|19\d|2[01]\d)\d)(0\d|1[0-2])?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4})")
# What registers and trials write for a day or a month that is not known, besides 00.
_UNKNOWN_PART = re.compile(r"(?i)(?<![a-z])(xx|unk?|uu|nk)(?![a-z])|\?\?")


class Period(NamedTuple):
    """The days that a date may be: one, a month or a year."""

    first: date
    last: date

    def day(self, which: str) -> date:
        """As `Field.if_partial` says."""
        if which == "last" or self.first == self.last:
            return self.last
        if self.first.month != self.last.month:
            return self.first.replace(month=7)
        return self.first if which == "birth" else self.first.replace(day=15)


class DateReader:
    """For all the files of one extract, since what one shows about its day numbers holds for the others."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self.origin = options.day_numbers or options.usual_day_numbers
        self.origin_shown_by: str | None = None  # the file whose year overruled the default
        self.has_counted_days = False

    def read(self, found: Found, columns: Mapping[K, Counter[str]]) -> dict[K, dict[str, Period | None]]:
        """What each text of a file's columns stands for, or None. The texts hold no time of day."""
        texts = {text for column in columns.values() for text in column}
        is_day_first = self._is_day_first(found, [_UNKNOWN_PART.sub("00", text) for text in texts])
        counts = {key: self._day_counts(column) for key, column in columns.items()}
        if any(counts.values()):
            self._settle_origin(found, [column for column in counts.values() if column])
        periods: dict[K, dict[str, Period | None]] = {key: dict.fromkeys(column) for key, column in columns.items()}
        for key, of_text in periods.items():
            for text in of_text:
                with suppress(ValueError, OverflowError):
                    period = self._counted(text) if text in counts[key] else _spelled(text, is_day_first)
                    of_text[text] = period if period and period.first.year >= 1800 else None
                if day := not of_text[text] and found.kind.named_day(text):
                    of_text[text] = Period(day, day)
        return periods

    def remedy_for(self, unread: Collection[str]) -> str:
        """What to do about the commonest kind of text that could not be read."""
        if sum(bool(_NUMBER.fullmatch(text)) and len(text) != 8 for text in unread) * 2 > len(unread):
            counted = f'They do not fit day_numbers = "{self.origin}". ' if self.origin else ""
            return f'{counted}If these numbers count days, give the setting day_numbers = "excel", "sas" or "r".'
        if sum(bool(re.fullmatch(r"\d\d?\W*(\d\d?|[^\W\d]+)\W*\d\d", text)) for text in unread) * 2 > len(unread):
            return "A year of two digits could be in either century. Save the dates as YYYY-MM-DD."
        return "Save the dates as YYYY-MM-DD, or as YYYY-MM or YYYY where no more is known."

    def _is_day_first(self, found: Found, texts: Collection[str]) -> bool:
        given, usual = self._options.date_order, found.kind.usual_date_order
        pairs = [(int(match[1]), int(match[2])) for match in map(_YEAR_LAST.fullmatch, texts) if match]
        shown = {"day-first" if a > b else "month-first" for a, b in pairs if 1 <= min(a, b) <= 12 < max(a, b) <= 31}
        if len(shown) == 2:
            raise InputError(
                f"{found.file}: some dates have the day first and others the month. Save them as YYYY-MM-DD."
            )
        if given and shown - {given}:
            raise InputError(
                f"{found.file}: its dates are {shown.pop()}, against the setting date_order. Mend one or the other."
            )
        if not (shown or given or usual) and any(a != b and 1 <= a <= 12 and 1 <= b <= 12 for a, b in pairs):
            raise InputError(
                f"{found.file}: its dates could have the day or the month first. "
                'Give the cohort the setting date_order = "day-first" or "month-first".'
            )
        return (next(iter(shown), None) or given or usual) != "month-first"

    def _day_counts(self, column: Counter[str]) -> Counter[str]:
        """The numbers that count days or seconds. 1950 and 195003 do so only if half the column is plainly counts."""
        numbers = [text for text in column if _NUMBER.fullmatch(text) and not _compact(text)]
        counts = [text for text in numbers if not _YEAR_OR_MONTH.fullmatch(text)]
        # A stray 0 or 9999 among years does not make day counts of them.
        is_counted = sum(column[text] for text in counts) * 2 >= sum(column[text] for text in numbers)
        return Counter({text: column[text] for text in (numbers if is_counted else counts)})

    def _settle_origin(self, found: Found, columns: list[Counter[str]]) -> None:
        given, year = self._options.day_numbers, _year_in_name(found)
        if year and len(fitting := [o for o in _ORIGINS if _share_within(columns, o, year, year) > 0.5]) == 1:
            if fitting[0] != self.origin and (given or self.has_counted_days):
                raise InputError(
                    f"{found.file}: its dates are numbers, and fall in {year}, the year of its name, only if they "
                    f'count days as {fitting[0].upper()} does. Give the setting day_numbers = "{fitting[0]}" if '
                    "all files count so, or else save the dates as YYYY-MM-DD."
                )
            if fitting[0] != self.origin:
                self.origin, self.origin_shown_by = fitting[0], found.file.name
        elif self.origin and found.kind.years and not given:
            shares = {origin: _share_within(columns, origin, *found.kind.years) for origin in _ORIGINS}
            best = max(shares, key=shares.__getitem__)
            if shares[best] > max(0.5, shares[self.origin] + 0.02):
                raise InputError(
                    f"{found.file}: its dates are numbers. Counted as {self.origin.upper()} does, "
                    f"{1 - shares[self.origin]:.0%} fall outside the years of that register. Give the setting "
                    f'day_numbers = "{best}", which fits them better, or "{self.origin}" if they are right.'
                )
        self.has_counted_days = self.origin is not None

    def _counted(self, text: str) -> Period | None:
        day = self.origin and _day_from(self.origin, text)
        # Excel's numbers read as SAS's land sixty years late, and no register holds such dates.
        is_possible = day and (day.year <= date.today().year + 1 or not self._options.has_calendar)
        return Period(day, day) if day and is_possible else None


def hours_to_midnight(times: Collection[time], *, is_utc: bool, n_values: int) -> list[float]:
    """The hours to add to each of a column's times of day, if they are all local midnights stored in UTC.

    Danish dates then show as 23:00 of the day before in winter, and as 22:00 in summer.
    """
    hours = sorted({24 - t.hour - t.minute / 60 - t.second / 3600 if t != time() else 0 for t in times})
    if not any(hours) or (len(hours) > 1 and hours != [hours[0], hours[0] + 1]):
        return []
    is_near_europe = hours[-1] in (1, 2, 3)
    return hours if is_near_europe or (is_utc and n_values >= 10 and hours[-1] <= 11 and not hours[0] % 0.5) else []


def _year_in_name(found: Found) -> int | None:
    # The parts of a Parquet folder have running numbers or random names, which may look like years.
    parts = [part for part in found.file.plain_name.with_suffix("").parts if not part.startswith(("part", "chunk"))]
    years = re.findall(r"(?<!\d)(?:19[6-9]|20\d)\d(?!\d)", "/".join(parts))
    return int(years[-1]) if years and found.kind.may_come_by_year else None


def _share_within(columns: list[Counter[str]], origin: DayOrigin, first: int, last: int) -> float:
    """In the column that fits best: a contact may start years before the file's year, in which it ends."""
    last = min(last, date.today().year + 1)
    return max(
        sum(n for text, n in column.items() if (day := _day_from(origin, text)) and first <= day.year <= last)
        / column.total()
        for column in columns
    )


def _day_from(origin: DayOrigin, text: str) -> date | None:
    number = int(text)
    if origin == "excel" and not 1 <= number < 1e6:  # it counts neither backwards nor in seconds
        return None
    with suppress(OverflowError):
        return _ORIGINS[origin] + timedelta(days=number // (86_400 if abs(number) >= 1e6 else 1))
    return None


def _compact(text: str) -> re.Match[str] | None:
    return re.fullmatch(r"([12]\d{3})(\d\d)(\d\d)(\.0|\d{6})?", text)


def _spelled(text: str, is_day_first: bool) -> Period | None:
    text = _UNKNOWN_PART.sub("00", text)
    if match := _compact(text) or re.fullmatch(r"(\d{4})[-/. ]+(\d\d?)[-/. ]+(\d\d?)\.?", text):
        return _period(int(match[1]), int(match[2]), int(match[3]))
    if match := _YEAR_OR_MONTH.fullmatch(text) or re.fullmatch(r"(\d{4})[-/. M]+(\d\d?)-*", text):
        return _period(int(match[1]), int(match[2] or 0), 0)
    if match := re.fullmatch(r"(\d\d?)[-/. ]+(\d{4})", text):
        return _period(int(match[2]), int(match[1]), 0)
    if match := _YEAR_LAST.fullmatch(text):
        a, b = int(match[1]), int(match[2])
        # In either order, 00/04/2021 and 04/00/2021 can only be April.
        return _period(int(match[3]), *((a + b, 0) if not a * b else (b, a) if is_day_first else (a, b)))
    year, *days = sorted(re.findall(r"\d+", text), key=len, reverse=True) or [""]
    months = [_MONTHS[word] for word in re.findall(r"[^\W\d]+", text.lower()) if word in _MONTHS]
    if len(months) == 1 and len(year) == 4 and len(days) <= 1:
        return _period(int(year), months[0], int(days[0]) if days else 0)
    return None


def _period(year: int, month: int, day: int) -> Period:
    """A month or a day of 0 is not known."""
    if day:
        return Period(date(year, month, day), date(year, month, day))
    if month:
        return Period(date(year, month, 1), date(year, month, calendar.monthrange(year, month)[1]))
    return Period(date(year, 1, 1), date(year, 12, 31))
