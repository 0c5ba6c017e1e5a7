"""A UK Biobank cohort: recruitment, the registries' fields with their quirks, and what a reader must find."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lifecourse.simulator.chunks import Chunk
from lifecourse.simulator.columns import NEVER, dates, day, first_of_month, only, pick, rank_within
from lifecourse.simulator.files import Output
from lifecourse.simulator.hazards import Hazards, PeopleAtRisk
from lifecourse.simulator.lives import Lives, draw_lives, draw_traits, most_lethal_disease
from lifecourse.simulator.outcomes import CODES, CONGENITAL_CODES, RECORDED_CODES, UNKNOWN_CAUSE, is_cancer
from lifecourse.simulator.truth_tables import people_table, true_records, truth_tables
from lifecourse.simulator.ukb_answers import answers_at_recruitment, repeat_visit
from lifecourse.simulator.ukb_fields import CENTRES, ICD9_CANCERS, Columns, first_occurrence_fields
from lifecourse.simulator.ukb_layouts import write_layout, write_record_tables
from lifecourse.simulator.ukb_padding import chance_diseases, padding
from lifecourse.simulator.ukb_records import GP_CODES, Participants, measured_at_visits, record_tables
from lifecourse.simulator.ukb_sources import HOSPITAL, IS_CANCER, Sources, first_reports
from lifecourse.simulator.who_codes import full_codes

SOURCE = "ukb"
FOLLOW_UP_END = "2022-12-31"
RECORD_CODES = GP_CODES

_OVERRUN_DAYS = 15  # UK Biobank does not cut its records at the end of follow-up
_UNUSABLE_DATES = ("1900-01-01", "1901-01-01", "1909-09-09", "2037-07-07", "1930-06-15")  # the last is before any birth
_CANCER_INSTANCES, _ICD9_INSTANCES = 17, 15

_People = TypeVar("_People", PeopleAtRisk, Sources)


def study_settings(layout: str) -> str:
    return f"follow_up_end = {FOLLOW_UP_END}\n"


def write(
    output: Output, chunk: Chunk, hazards: Hazards, layout: str, columns: int = 0, first_occurrences: float = 0
) -> dict[str, pl.DataFrame]:
    rng, size, end = chunk.rng("people"), chunk.size, day(FOLLOW_UP_END)
    born = 100 + size * 5 // 4  # under a tenth die before they can be recruited
    entry = rng.integers(day("2006-03-13"), day("2010-10-01"), born)
    entry_month = entry.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    birth_month = entry_month - rng.triangular(40 * 12 + 1, 63 * 12, 70 * 12, born).astype(np.int64)
    birth = first_of_month(1970 + birth_month // 12, birth_month % 12 + 1)
    lost = np.where(rng.random(born) < 0.004, rng.integers(entry + 30, day("2017-05-01")), NEVER)
    centre = rng.choice(list(CENTRES), born, p=(weight := np.linspace(1, 4, len(CENTRES))) / weight.sum())
    sources = Sources.draw(rng, centre, entry)
    exposure = sources.exposure(birth, male=rng.random(born) < 0.46, traits=draw_traits(rng, born))
    last_age_days = np.minimum(lost, end + _OVERRUN_DAYS) - birth
    lives = draw_lives(rng, hazards, exposure, last_age_days)

    recruits = np.flatnonzero(birth + lives.death_age_days > entry)[:size]
    lives, exposure, sources = lives.of_people(recruits), _only(exposure, recruits), _only(sources, recruits)
    entry, entry_month, birth, birth_month, lost, centre, last_age_days = (
        each[recruits] for each in (entry, entry_month, birth, birth_month, lost, centre, last_age_days)
    )
    year, month = 1970 + birth_month // 12, birth_month % 12 + 1
    death = np.minimum(birth + lives.death_age_days, NEVER).astype(np.int64)
    exit_day = np.minimum(np.minimum(death, lost), end)
    has_sex, has_birth = rng.random((2, size)) > 0.001

    lives, source = first_reports(chunk.rng("reports"), hazards, exposure, lives, sources, entry)
    recorded = lives.as_recorded(np.minimum(last_age_days, death - birth))
    had_at_entry = lives.onset_age_days(len(CODES)) <= (entry - birth)[:, None]
    congenital_fields, congenital = _congenital(rng, birth, year)
    unexplained = (death < NEVER) & (rng.random(size) < 0.02)
    return_day = entry + 1_500
    table: Columns = {
        (31, 0, 0): only(exposure.male.astype(np.int64), has_sex),
        (34, 0, 0): only(year, has_birth),
        (52, 0, 0): only(month, has_birth),
        (53, 0, 0): dates(entry),
        (53, 1, 0): dates(np.where((rng.random(size) < 0.04) & (return_day < exit_day), return_day, NEVER)),
        (54, 0, 0): pl.Series(centre),
        (190, 0, 0): only(rng.integers(2, 5, size), lost < NEVER),
        (191, 0, 0): dates(lost),
        (21003, 0, 0): only((entry_month - birth_month) // 12, has_birth),
        (21022, 0, 0): only((entry_month - birth_month) // 12, has_birth),
        **answers_at_recruitment(chunk.rng("answers"), exposure, entry - birth, had_at_entry, centre),
        **_first_occurrences(rng, recorded, birth, lives, source),
        **congenital_fields,
        **_cancers(rng, recorded, birth, exit_day),
        **_deaths(rng, hazards, recorded, death, unexplained),
    }
    known_day = lives.known_day(birth, len(CODES))
    came = table[53, 1, 0].is_not_null().to_numpy()
    table |= repeat_visit(
        chunk.rng("repeat visit"), exposure, return_day - birth, known_day <= return_day[:, None], came
    )
    eid = pl.Series(1_000_000 + chunk.numbers())
    spare = padding(table, size, columns)
    filled, by_chance = chance_diseases(chunk.rng("padding"), table, spare, first_occurrences, birth, exit_day)
    write_layout(output, chunk.rng("layout"), layout, eid, table | spare | filled)
    participants = Participants(eid, centre, exit_day, exposure, sources, known_day)
    tables, records = record_tables(chunk.rng("records"), participants, _reports(lives, source, birth, exit_day))
    write_record_tables(output, layout, tables)

    people = people_table(
        eid,
        exposure.male,
        pl.Series(centre).cast(pl.String),
        birth=birth,
        records_start=birth,
        entry=entry,
        exit=exit_day,
        death=np.where(death <= end, death, NEVER),
    )
    date = birth[recorded.person] + recorded.age_days
    diagnoses = pl.DataFrame({"person": recorded.person, "code": pick(CODES, recorded.outcome), "date": dates(date)})
    certified = pl.DataFrame({"person": np.arange(size), "code": UNKNOWN_CAUSE, "date": dates(death)})
    diagnoses = pl.concat(
        [
            diagnoses.filter(date <= exit_day[recorded.person]),
            certified.filter(unexplained & (death <= end)),
            *congenital,
            *by_chance,
        ]
    )
    people = people.with_columns(**_lifestyle(exposure, table), lifestyle_date="entry_date")
    records = true_records(people, has_sex & has_birth, pl.concat([records, measured_at_visits(table)], how="diagonal"))
    return truth_tables(people, has_sex & has_birth, diagnoses, exposure, lives) | {"records": records}


def _reports(lives: Lives, source: NDArray, birth: NDArray, exit_day: NDArray) -> pl.DataFrame:
    """The first occurrences within follow-up. `source` has a value for each onset of `lives`."""
    first = birth[lives.person] + lives.recorded_age_days
    reports = pl.DataFrame({"person": lives.person, "code": pick(CODES, lives.outcome), "day": first, "source": source})
    return reports.filter(~IS_CANCER[lives.outcome] & (first <= exit_day[lives.person]))


def _only(people: _People, rows: NDArray[np.int64]) -> _People:
    return replace(people, **{name: values[rows] for name, values in vars(people).items()})


def _lifestyle(exposure: PeopleAtRisk, table: Columns) -> dict[str, pl.Series]:
    """Each true level, where the person gave it."""
    has = exposure.columns()
    levels = {
        "bmi": (21001, 1 - has["bmi_low"] + has["bmi_high"]),
        "smoking": (1239, has["smoking_mid"] + 2 * has["smoking_high"]),
        "alcohol": (1558, 1 - has["alcohol_low"] + has["alcohol_high"]),
    }
    return {
        name: only(pick(("low", "mid", "high"), level), table[field, 0, 0].fill_null(-3).to_numpy() >= 0)
        for name, (field, level) in levels.items()
    }


def _first_occurrences(
    rng: np.random.Generator, recorded: Lives, birth: NDArray, lives: Lives, source: NDArray
) -> Columns:
    """`source` has a value for each onset of `lives`."""
    onset = np.minimum(birth[:, None] + recorded.onset_age_days(len(CODES)), NEVER).astype(np.int64)
    reporter = np.full(onset.shape, HOSPITAL)
    reporter[lives.person, lives.outcome] = source
    table: Columns = {}
    unusable = np.array([day(date) for date in _UNUSABLE_DATES])
    for place, code in enumerate(CODES[:-1]):
        if is_cancer(code):
            continue
        date = onset[:, place].copy()
        # Only an empty cell gets an unusable date, so no true onset is lost.
        spoilt = (date == NEVER) & (rng.random(len(date)) < 2e-4)
        date[spoilt] = rng.choice(unusable, spoilt.sum())
        field = first_occurrence_fields()[code]
        table[field, 0, 0] = dates(date)
        table[field + 1, 0, 0] = only(reporter[:, place] + (rng.random(len(date)) < 0.3), date < NEVER)
    return table


def _congenital(rng: np.random.Generator, birth: NDArray, year: NDArray) -> tuple[Columns, list[pl.DataFrame]]:
    """The two placeholder dates that stand for real events: on the day of birth, and later in that year."""
    new_years_eve = first_of_month(year + 1, 1) - 1
    meanings = {"1902-02-02": birth, "1903-03-03": birth + (new_years_eve - birth) // 2}
    table: Columns = {}
    diagnoses = []
    for code, (placeholder, date) in zip(CONGENITAL_CODES, meanings.items(), strict=True):
        has = rng.random(len(birth)) < 0.004
        field = first_occurrence_fields()[code]
        table[field, 0, 0] = dates(np.where(has, day(placeholder), NEVER))
        table[field + 1, 0, 0] = only(np.full(len(birth), 30), has)
        person = np.flatnonzero(has)
        diagnoses.append(
            pl.DataFrame({"person": person, "code": pick([code], 0 * person), "date": dates(date[person])})
        )
    return table, diagnoses


def _cancers(rng: np.random.Generator, lives: Lives, birth: NDArray, exit_day: NDArray) -> Columns:
    rows = np.flatnonzero(IS_CANCER[lives.outcome])
    # A person's first cancer may be registered twice: on the same day, on a later one, or with no date.
    again = rows[(rank_within(lives.person[rows]) == 0) & (rng.random(len(rows)) < 0.1)]
    date = birth[lives.person] + lives.age_days
    later = np.minimum(date[again] + rng.choice([0, 40, 400], len(again)), exit_day[lives.person[again]])
    date_again = np.where(rng.random(len(again)) < 0.03, NEVER, np.maximum(later, date[again]))
    rows, date = np.concatenate([rows, again]), np.concatenate([date[rows], date_again])
    receipt = np.lexsort((rng.random(len(rows)), lives.person[rows]))
    person, outcome, date = lives.person[rows[receipt]], lives.outcome[rows[receipt]], date[receipt]
    instance = rank_within(person)
    icd9 = pick([ICD9_CANCERS[code][0] if code in ICD9_CANCERS else "" for code in CODES], outcome)
    in_icd9 = (date < day("1996-01-01")) & (icd9 != "").to_numpy()
    fields = {
        40005: (dates(date), _CANCER_INSTANCES),
        40006: (only(full_codes(rng, outcome), ~in_icd9), _CANCER_INSTANCES),
        40013: (only(icd9, in_icd9), _ICD9_INSTANCES),
    }
    table: Columns = {}
    for number in range(_CANCER_INSTANCES):
        row = np.full(len(birth), -1)
        row[person[instance == number]] = np.flatnonzero(instance == number)
        for field, (values, instances) in fields.items():
            if number < instances:
                table[field, number, 0] = values.gather(only(row, row >= 0))
    return table


def _deaths(rng: np.random.Generator, hazards: Hazards, lives: Lives, death: NDArray, unexplained: NDArray) -> Columns:
    dead = death < NEVER
    twice = dead & (rng.random(len(death)) < 0.05)
    cause = np.where(unexplained, RECORDED_CODES.index(UNKNOWN_CAUSE), most_lethal_disease(hazards, lives))
    primary = only(full_codes(rng, np.maximum(cause, 0)), dead & (cause >= 0))
    earliest = np.full(len(death), -1)
    is_first = rank_within(lives.person) == 0
    earliest[lives.person[is_first]] = lives.outcome[is_first]
    notes = ('"Made-up certificate, quote never closed', 'Made-up \\"escaped\\" text', "Made-up text, 5'9\" tall")
    return {
        (40000, 0, 0): dates(death),
        (40000, 1, 0): only(dates(death), twice),
        (40001, 0, 0): primary,
        (40001, 1, 0): only(primary, twice),
        (40002, 0, 1): only(full_codes(rng, np.maximum(earliest, 0)), dead & (earliest != cause)),
        (40010, 0, 0): only(pick(notes, rng.integers(0, len(notes), len(death))), dead),
    }
