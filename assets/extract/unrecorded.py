"""Follow-up that a register did not record, and the lines of the study file that leave it out."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from typing import Literal, NamedTuple

from lifecourse.assets.errors import listed
from lifecourse.assets.settings.cohort import ByNation, Cohort

_DAY = timedelta(1)
_RECORDS = {"hospital": "diagnoses other than cancers", "cancer": "cancers", "death": "deaths"}


class Unrecorded(NamedTuple):
    register: str
    nation: str | None
    kind: Literal["start", "end", "gap"]
    first_day: date
    last_day: date

    def __str__(self) -> str:
        when = {
            "start": f"before {self.last_day + _DAY:%B %Y}",
            "end": f"after {self.first_day - _DAY:%B %Y}",
            "gap": f"from {self.first_day:%B %Y} to {self.last_day:%B %Y}",
        }[self.kind]
        return f"{_RECORDS[self.register]}{f' in {self.nation.title()}' if self.nation else ''} {when}"


def advice(cohort: Cohort, name: str, found: Sequence[Unrecorded], last_exit: date) -> str:
    lines = "".join(f"    {line}\n" for line in _lines(cohort, found, last_exit))
    return (
        f"There are next to no {listed([str(stretch) for stretch in found])}, so everybody would seem well then. "
        "If a file is missing, add it. If these are the true rates, lower min_recording_share under [quality]. "
        f"Otherwise put this under [cohorts.{name}], in place of any setting of the same name:\n\n{lines}\n"
    )


def _lines(cohort: Cohort, found: Sequence[Unrecorded], last_exit: date) -> Iterator[str]:
    if starts := [stretch.last_day + _DAY for stretch in found if stretch.kind == "start"]:
        yield f"records_start = {max(starts)}"
    if gaps := {(stretch.first_day, stretch.last_day) for stretch in found if stretch.kind == "gap"}:
        spans = ", ".join(f"[{first}, {last}]" for first, last in sorted({*cohort.records_gaps, *gaps}))
        yield f"records_gaps = [{spans}]"
    ends = [stretch for stretch in found if stretch.kind == "end"]
    # Cancers may be too few to show that they stop with the other diagnoses. Where deaths stop, survival is unknown.
    last_days = {s.register: s.first_day - _DAY for s in ends if s.register != "cancer" and not s.nation}
    if last_days and not cohort.has_nations:
        last_exit = last_days.get("hospital", last_exit)
        if "death" in last_days and (len(last_days) == 1 or (last_exit - last_days["death"]).days > 92):
            last_exit = last_days["death"]
        yield f"follow_up_end = {last_exit}"
        # A sparse register's last record can be a few months before the end that all share.
        ends = [stretch for stretch in ends if (last_exit - stretch.first_day).days > 92]
    if ends:
        yield f"register_ends = {{ {', '.join(_register_ends(cohort, ends, last_exit))} }}"


def _register_ends(cohort: Cohort, ends: Sequence[Unrecorded], last_exit: date) -> Iterator[str]:
    for register, given in cohort.register_ends:
        days = dict(given or dict.fromkeys(ByNation.model_fields, last_exit))
        own = [stretch for stretch in ends if stretch.register == register]
        for stretch in own:
            days |= {
                nation: min(days[nation], stretch.first_day - _DAY)
                for nation in days
                if stretch.nation in (nation, None)
            }
        if len(set(days.values())) > 1:
            yield f"{register} = {{ {', '.join(f'{nation} = {day}' for nation, day in days.items())} }}"
        elif own or given:
            yield f"{register} = {min(days.values())}"
