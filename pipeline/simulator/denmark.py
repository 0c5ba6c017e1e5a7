"""A Danish cohort: births, migrations and deaths, and what a reader must find."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lifecourse.simulator.chunks import Chunk
from lifecourse.simulator.columns import NEVER, dates, day, only, pick
from lifecourse.simulator.denmark_contacts import OUTPATIENTS_FROM, Residence, draw_contacts
from lifecourse.simulator.denmark_icd8 import ICD10_FROM, MAP_FILE, icd8_codes, made_up_map
from lifecourse.simulator.denmark_layouts import Registers, write_layout
from lifecourse.simulator.denmark_records import DANISH_CODES, draw_records
from lifecourse.simulator.files import Output
from lifecourse.simulator.hazards import Hazards, PeopleAtRisk
from lifecourse.simulator.lives import Lives, coded_late, draw_lives, draw_traits, most_lethal_disease
from lifecourse.simulator.outcomes import CODES, CONGENITAL_CODES, FATAL_STAY_CODES, RECORDED_CODES, UNKNOWN_CAUSE
from lifecourse.simulator.recording import USUAL_REACH
from lifecourse.simulator.truth_tables import people_table, true_records, truth_tables
from lifecourse.simulator.who_codes import full_codes

SOURCE = "denmark"
FOLLOW_UP_END = "2022-12-31"
RECORD_CODES = DANISH_CODES
_REGISTER_START = day("1977-01-01")
_OVERRUN_DAYS = 15
_SHARE_DYING_IN_HOSPITAL, _MEAN_FATAL_STAY_DAYS = 0.45, 9


def study_settings(layout: str) -> str:
    day_first = 'date_order = "day-first"\n' if layout == "date-spellings" else ""
    return f'follow_up_end = {FOLLOW_UP_END}\nicd8_map = "{MAP_FILE}"\n{day_first}'


def write(
    output: Output, chunk: Chunk, hazards: Hazards, layout: str, diagnoses_per_person: float | None = None
) -> dict[str, pl.DataFrame]:
    rng, size, end = chunk.rng("people"), chunk.size, day(FOLLOW_UP_END)
    birth = rng.triangular(day("1915-01-01"), day("1950-01-01"), day("1990-01-01"), size).astype(np.int64)
    arrival = np.where(
        rng.random(size) < 0.08, rng.integers(np.maximum(birth, day("1973-01-01")) + 1, day("2012")), NEVER
    )
    start = np.maximum(np.maximum(birth, _REGISTER_START), np.where(arrival < NEVER, arrival, birth))
    leave = np.where(rng.random(size) < 0.04, rng.integers(start + 400, end - 200), NEVER)
    back = np.minimum(leave + rng.integers(200, 3_000, size), NEVER)
    leave[back > end - 30], back[back > end - 30] = NEVER, NEVER
    settled = np.where(back < NEVER, back, start)
    emigration = np.where(rng.random(size) < 0.04, rng.integers(settled + 20, end), NEVER)

    # Nothing happens on the day of leaving or of return either, so no reader's rule for those two days matters.
    away_from, away_until = (np.where(leave < NEVER, days - birth, 0) for days in (leave - 1, back))
    male = rng.random(size) < 0.495
    exposure = PeopleAtRisk.of(
        male=male,
        traits=draw_traits(rng, size),
        birth_day=birth,
        seen_from_age_days=start - birth,
        death_from_age_days=start - birth,
        away_from_age_days=away_from,
        away_until_age_days=away_until,
        reach_changes_age_days=OUTPATIENTS_FROM - 1 - birth,
        reach_after=np.full(size, USUAL_REACH),
    )
    last_day = np.minimum(emigration, end + _OVERRUN_DAYS)
    lives = draw_lives(rng, hazards, exposure, last_day - birth)
    death_at_home = np.minimum(birth + lives.death_age_days, NEVER).astype(np.int64)
    leave, back = (np.where(death_at_home < leave, NEVER, days) for days in (leave, back))
    emigration[death_at_home < NEVER] = NEVER
    # A death abroad comes over a month after leaving, too late to count as one at home.
    reported = (emigration < end - 31) & (rng.random(size) < 0.1)
    death = np.where(reported, rng.integers(np.minimum(emigration + 31, end), end + 1), death_at_home)
    last_day = np.minimum(last_day, death)
    exit_day = np.minimum(last_day, end)
    lives = replace(lives, recorded_age_days=coded_late(rng, exposure, lives))
    recorded = lives.as_recorded(last_day - birth)

    # Stays that began just before the register did. They count, though they precede the start of records.
    early = np.flatnonzero((birth < day("1976")) & (arrival == NEVER) & (rng.random(size) < 0.003))
    congenital = np.full(len(early), RECORDED_CODES.index(CONGENITAL_CODES[0]))
    rows = (
        (early, congenital, _REGISTER_START - rng.integers(1, 20, len(early))),
        (recorded.person, recorded.outcome, birth[recorded.person] + recorded.age_days),
        _fatal_stays(rng, death_at_home, np.where(back < NEVER, back, start)),
    )
    found = pl.concat(pl.DataFrame(list(each), ["person", "outcome", "day"], orient="col") for each in rows)
    found = found.sort("person", "day", maintain_order=True)

    pnr = pl.Series(chunk.numbers() * 124_999 + 1).cast(pl.String).str.zfill(12)
    has_sex = rng.random(size) > 0.0005
    deaths, unexplained = _deaths(rng, hazards, recorded, death, death_at_home < NEVER)
    residence = Residence(pnr, birth, start, leave, back, last_day, np.minimum(death_at_home, emigration))
    contacts, diagnoses = draw_contacts(
        chunk.rng("contacts"), found, residence, end + _OVERRUN_DAYS, diagnoses_per_person
    )
    days = {"birth": birth, "start": start, "leave": leave, "back": back, "last": last_day}
    days |= {"arrival": arrival, "emigration": emigration, "death": death}
    persons = pl.DataFrame({"pnr": pnr, "male": only(male, has_sex), **{name: dates(days[name]) for name in days}})
    known_day = lives.known_day(birth, len(CODES))
    lmdb, results, records = draw_records(chunk.rng("records"), residence, exposure, known_day, end)
    deaths = deaths.with_columns(pnr=pnr).filter(death < NEVER)
    registers = Registers(persons, deaths, contacts, diagnoses, lmdb, results, chunk.first)
    write_layout(output, layout, registers)
    if chunk.first == 0:
        output.write_text(MAP_FILE, made_up_map())

    people = people_table(
        pnr, male, None, birth=birth, records_start=start, entry=start, exit=exit_day,
        death=np.where(death <= end, death, NEVER),
    )  # fmt: skip
    stay = pl.struct(leave_date=dates(leave), return_date=dates(back))
    people = people.with_columns(absences=pl.when(pl.Series(leave < NEVER)).then(pl.concat_list(stay)))
    found = pl.concat([found, unexplained])
    found = found.filter(found["day"].to_numpy() <= exit_day[found["person"].to_numpy()])
    kept = found.select("person", code=pick(RECORDED_CODES, found["outcome"].to_numpy()), date=dates(found["day"]))
    return truth_tables(people, has_sex, kept, exposure, lives) | {"records": true_records(people, has_sex, records)}


def _fatal_stays(rng: np.random.Generator, death: NDArray, settled: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """The person, code and day of admission of each stay that ends in death."""
    person = np.flatnonzero((death < NEVER) & (rng.random(len(death)) < _SHARE_DYING_IN_HOSPITAL))
    admitted = np.maximum(death[person] - rng.geometric(1 / _MEAN_FATAL_STAY_DAYS, len(person)), settled[person] + 1)
    return person, rng.choice([RECORDED_CODES.index(code) for code in FATAL_STAY_CODES], len(person)), admitted


def _deaths(
    rng: np.random.Generator, hazards: Hazards, lives: Lives, death: NDArray[np.int64], at_home: NDArray[np.bool_]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each person's certificate, and the diagnoses that are on a certificate alone."""
    cause = most_lethal_disease(hazards, lives)
    in_icd10 = death >= ICD10_FROM
    unexplained = at_home & in_icd10 & (rng.random(len(death)) < 0.02)
    unknown = RECORDED_CODES.index(UNKNOWN_CAUSE)

    def coded(outcome: NDArray[np.int64], given: NDArray[np.bool_]) -> pl.Series:
        icd8 = icd8_codes(np.maximum(outcome, 0), death).str.head(4)
        return only(full_codes(rng, np.maximum(outcome, 0)).zip_with(pl.Series(in_icd10), icd8), given & (outcome >= 0))

    certificates = pl.DataFrame(
        {
            "date": dates(death),
            "underlying": coded(np.where(unexplained, unknown, cause), at_home),
            "contributing": coded(cause, unexplained),
            "found_dead": rng.random(len(death)) < 0.04,
        }
    )
    person = np.flatnonzero(unexplained)
    return certificates, pl.DataFrame(
        {"person": person, "outcome": np.full(len(person), unknown), "day": death[person]}
    )
