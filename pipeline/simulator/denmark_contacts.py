"""Hospital contacts and their diagnoses, before any supplier's names are put on them."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lifecourse.simulator.columns import NEVER, dates, day, only, pick, rank_within
from lifecourse.simulator.denmark_icd8 import CODE_WITH_NO_TARGET, ICD10_FROM, icd8_codes
from lifecourse.simulator.outcomes import DISEASES, EMERGENCIES, FATAL_STAY_CODES, RECORDED_CODES
from lifecourse.simulator.who_codes import full_codes

OUTPATIENTS_FROM = day("1995-01-01")
LPR3_FROM = day("2019-03-01")

_REPEATS_PER_ONSET = 0.5
_ROWS_PER_REPEAT = 1.5  # measured, so that `diagnoses_per_person` is met within a few per cent
_IS_PSYCHIATRIC = np.array([code.startswith("F") for code in RECORDED_CODES])
_IS_FATAL, _IS_EMERGENCY = np.isin(RECORDED_CODES, FATAL_STAY_CODES), np.isin(RECORDED_CODES, EMERGENCIES)
# Not diagnoses: E8400 is an accident in ICD-8, and must not be read as cystic fibrosis.
_OTHER_CODES = ("E8400", "Y0099", "E8859", CODE_WITH_NO_TARGET, "KNGD11", "DUA19", "ZM88100", "D?")


@dataclass(frozen=True)
class Residence:
    """Day numbers, one for each person."""

    pnr: pl.Series
    birth: NDArray[np.int64]
    start: NDArray[np.int64]
    leave: NDArray[np.int64]
    back: NDArray[np.int64]
    last: NDArray[np.int64]
    gone: NDArray[np.int64]  # death or final emigration


def draw_contacts(
    rng: np.random.Generator, found: pl.DataFrame, people: Residence, data_end: int, rows_per_person: float | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A contact for each row of `found` (person, outcome, day; sorted), later ones for the same diseases, and strays.

    Contacts: pnr, start, end, outpatient, pair. Diagnoses: contact (a row of contacts), code, type, doubted.
    """
    person, outcome, onset = (found[name].to_numpy() for name in ("person", "outcome", "day"))
    repeats = _REPEATS_PER_ONSET * len(found)
    if rows_per_person is not None and len(found):
        repeats = max(rows_per_person * len(people.birth) / _ROWS_PER_REPEAT - len(found), 0)
    again = rng.integers(0, max(len(found), 1), int(repeats))
    later = rng.integers(onset[again], people.last[person[again]] + 1)
    at_home = (later < people.leave[person[again]]) | (later > people.back[person[again]])
    row = np.concatenate([np.arange(len(found)), again[at_home]])
    # The second diagnosis of a contact is one that the person had before, so it is never a first occurrence.
    rank = rank_within(person)[row]
    second = np.where((rank > 0) & (rng.random(len(row)) < 0.5), outcome[row - rng.integers(rank > 0, rank + 1)], -1)
    second[_IS_FATAL[second]] = -1  # or it would be known before the death

    stray_person, stray_day, is_known = _stray_contacts(rng, people, data_end)
    who = np.concatenate([person[row], stray_person])
    start = np.concatenate([onset, later[at_home], stray_day])
    first = np.concatenate([outcome[row], rng.integers(0, len(DISEASES), len(stray_person))])
    second = np.concatenate([second, np.full(len(stray_person), -1)])
    pnr = people.pnr.gather(who)
    pnr = pnr.zip_with(pl.Series(np.concatenate([np.full(len(row), True), is_known])), "9" + pnr.str.tail(10) + "X")

    outpatient = (start >= OUTPATIENTS_FROM) & ~(_IS_FATAL | _IS_EMERGENCY)[first] & (rng.random(len(who)) < 0.5)
    is_long = outpatient & (rng.random(len(who)) < 0.08)
    end = start + np.where(is_long, rng.integers(100, 900, len(who)), (rng.geometric(0.2, len(who)) - 1) * ~outpatient)
    end[_IS_FATAL[first]] = NEVER
    end = np.maximum(np.minimum(end, people.gone[who]), np.maximum(start, day("1977")))
    end = np.where(start < LPR3_FROM, np.minimum(end, LPR3_FROM - 1), end)
    private = (start >= day("2002")) & (rng.random(len(who)) < 0.05)
    psychiatric = (start >= day("1995")) & _IS_PSYCHIATRIC[first]
    contacts = pl.DataFrame(
        {
            "pnr": pnr,
            "start": dates(start),
            "end": dates(np.where(end > data_end, NEVER, end)),
            "outpatient": outpatient,
            "pair": pick(
                ("somatic", "private", "psychiatric", "open"), np.select([end > data_end, psychiatric], [3, 2], private)
            ),
        }
    )
    return contacts, _diagnoses(rng, first, second, start, end)


def _stray_contacts(rng: np.random.Generator, people: Residence, data_end: int) -> tuple[NDArray, NDArray, NDArray]:
    """Contacts that a reader must drop: before birth, abroad, after exit, and of people who are in no other table."""
    kinds = (
        (people.birth - 100, people.birth > day("1978"), 0.05),
        ((people.leave + people.back) // 2, people.leave < NEVER, 0.3),
        (people.gone + 60, people.gone + 60 < data_end, 0.01),
        (people.start + 100, True, 0.005),
    )
    chosen = [np.flatnonzero(possible & (rng.random(len(days)) < share)) for days, possible, share in kinds]
    when = np.concatenate([days[person] for (days, _, _), person in zip(kinds, chosen, strict=True)])
    return np.concatenate(chosen), when, np.arange(len(when)) < len(when) - len(chosen[-1])


def _diagnoses(rng: np.random.Generator, first: NDArray, second: NDArray, start: NDArray, end: NDArray) -> pl.DataFrame:
    def some(share: float) -> NDArray[np.int64]:
        return np.flatnonzero(rng.random(len(first)) < share)

    def rows(contact: NDArray, outcome: NDArray, kind: NDArray | str, doubted: bool = False) -> pl.DataFrame:
        code = "D" + full_codes(rng, outcome)
        code = code.zip_with(pl.Series(end[contact] >= ICD10_FROM), icd8_codes(outcome, end[contact]))
        kinds = pl.lit(kind) if isinstance(kind, str) else pick(list("ABGHMC"), kind)
        return pl.DataFrame({"contact": contact, "code": code}).with_columns(type=kinds, doubted=doubted)

    def any_disease(contact: NDArray) -> NDArray[np.int64]:
        return rng.integers(0, len(DISEASES), len(contact))

    paired = np.flatnonzero(second >= 0)
    swapped = (second >= 0) & (rng.random(len(first)) < 0.3)
    underlying = (start >= day("1995")) & (end < day("2004")) & (rng.random(len(first)) < 0.3)
    doubted, other, added = some(0.03), some(0.004), some(0.004)
    passing = some(0.02)
    passing = passing[(start[passing] >= day("2002")) & (end[passing] < day("2014"))]
    added = added[(end[added] >= ICD10_FROM) & (start[added] < LPR3_FROM)]
    other_code = pick(_OTHER_CODES, rng.integers(0, 4, len(other)) + 4 * (end[other] >= ICD10_FROM))
    table = pl.concat(
        [
            rows(np.arange(len(first)), first, swapped * (1 + underlying)),
            rows(paired, second[paired], 1 - swapped[paired]),
            rows(doubted, any_disease(doubted), "B", doubted=True),
            rows(passing, any_disease(passing), rng.integers(3, 6, len(passing))),
            rows(added, first[added], "+"),
            rows(other, first[other], "B").with_columns(code=only(other_code, rng.random(len(other)) > 0.05)),
        ]
    )
    return table.sort("contact", maintain_order=True)
