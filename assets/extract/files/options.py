"""What the user has said about files that could be read in more than one way."""

from dataclasses import dataclass
from typing import Literal

DateOrder = Literal["day-first", "month-first"]
# The program whose day 0 a number counts from.
DayOrigin = Literal["sas", "excel", "r"]


@dataclass(frozen=True)
class ReadOptions:
    """The first seven are the settings of the same names."""

    ignore: tuple[str, ...] = ()
    ignore_columns: tuple[str, ...] = ()
    encoding: str = "utf-8"
    date_order: DateOrder | None = None
    day_numbers: DayOrigin | None = None
    time_zone: str | None = None
    id_digits: int | None = None
    usual_day_numbers: DayOrigin | None = None  # the data holder's habit, which the files may show to be wrong
    has_calendar: bool = True  # false where dates are shifted, perhaps into the future
