"""Dates that are not written as YYYY-MM-DD. Each distinct spelling is read once, however many rows hold it."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date, timedelta

from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.settings import Cohort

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
_EPOCHS = {"sas": date(1960, 1, 1), "excel": date(1899, 12, 30)}
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4})")


def read_days(texts: Collection[str], cohort: Cohort, file: str) -> dict[str, date | None]:
    """The date of each text of one file, or None. The texts hold no time of day."""
    day_first = _is_day_first(texts, cohort, file)
    days: dict[str, date | None] = dict.fromkeys(texts)
    for text in texts:
        with suppress(ValueError, OverflowError):
            day = _read_day(text, day_first, cohort)
            days[text] = day if day and day.year >= 1800 else None
    return days


def remedy_for(unread: Collection[str], cohort: Cohort) -> str:
    """What to do about the commonest kind of text that `read_days` could not read."""
    if sum(map(bool, map(_NUMBER.fullmatch, unread))) * 2 > len(unread):
        counted = f'They do not fit day_numbers = "{cohort.day_numbers}". ' if cohort.day_numbers else ""
        return f'{counted}If these numbers count days, give the setting day_numbers = "excel" or "sas".'
    if sum(bool(re.fullmatch(r"\d\d?\W*(\d\d?|[^\W\d]+)\W*\d\d", text)) for text in unread) * 2 > len(unread):
        return "A year of two digits could be in either century. Save the dates as YYYY-MM-DD."
    return "Save the dates as YYYY-MM-DD."


def _is_day_first(texts: Collection[str], cohort: Cohort, file: str) -> bool:
    pairs = [(int(match[1]), int(match[2])) for match in map(_YEAR_LAST.fullmatch, texts) if match]
    shown = {"day-first" if a > b else "month-first" for a, b in pairs if 1 <= min(a, b) <= 12 < max(a, b) <= 31}
    if len(shown) == 2:
        raise InputError(f"{file}: some dates have the day first and others the month. Save them as YYYY-MM-DD.")
    if cohort.date_order and shown - {cohort.date_order}:
        raise InputError(f"{file}: its dates are {shown.pop()}, against the setting date_order. Mend one or the other.")
    if not shown and not cohort.date_order and any(a != b and 1 <= a <= 12 and 1 <= b <= 12 for a, b in pairs):
        raise InputError(
            f"{file}: its dates could have the day or the month first. "
            'Give the cohort the setting date_order = "day-first" or "month-first".'
        )
    return "month-first" not in {*shown, cohort.date_order}


def _read_day(text: str, day_first: bool, cohort: Cohort) -> date | None:
    if match := re.fullmatch(r"([12]\d{3})(\d\d)(\d\d)(\.0|\d{6})?", text):
        return date(int(match[1]), int(match[2]), int(match[3]))
    if _NUMBER.fullmatch(text):
        number = float(text.replace(",", "."))
        if not cohort.day_numbers or (cohort.day_numbers == "excel" and number < 1):  # only SAS counts below 1
            return None
        is_seconds = cohort.day_numbers == "sas" and abs(number) >= 1e6
        day = _EPOCHS[cohort.day_numbers] + timedelta(days=number // (86_400 if is_seconds else 1))
        # Excel's numbers read as SAS's land sixty years late, and no register holds such dates.
        return day if day.year <= date.today().year + 1 or not cohort.has_calendar else None
    if match := _YEAR_LAST.fullmatch(text):
        day_of_month, month = (match[1], match[2]) if day_first else (match[2], match[1])
        return date(int(match[3]), int(month), int(day_of_month))
    numbers = re.findall(r"\d+", text)
    months = [_MONTHS[word] for word in re.findall(r"[^\W\d]+", text.lower()) if word in _MONTHS]
    if len(months) == 1 and sorted(map(len, numbers)) in ([1, 4], [2, 4]):
        return date(max(map(int, numbers)), months[0], min(map(int, numbers)))
    if match := re.fullmatch(r"(\d{4})[-/. ]+(\d\d?)[-/. ]+(\d\d?)\.?", text):
        return date(int(match[1]), int(match[2]), int(match[3]))
    return None
