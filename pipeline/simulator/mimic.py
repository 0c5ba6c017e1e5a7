"""A hospital's patients as MIMIC-IV holds them: shifted dates, stays and transfers, and what a reader must find."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lifecourse.simulator.chunks import Chunk
from lifecourse.simulator.columns import NEVER, dates, day, first_of_month, only, pick, rank_within
from lifecourse.simulator.files import Output
from lifecourse.simulator.hazards import Hazards, PeopleAtRisk
from lifecourse.simulator.lives import draw_lives, draw_traits
from lifecourse.simulator.mimic_codes import hospital_codes
from lifecourse.simulator.mimic_coding import UNITS, coded_at_stays, home_units
from lifecourse.simulator.mimic_layouts import write_layout
from lifecourse.simulator.mimic_records import MIMIC_CODES, draw_records
from lifecourse.simulator.outcomes import CODES, DISEASES, EMERGENCIES
from lifecourse.simulator.recording import USUAL_REACH
from lifecourse.simulator.truth_tables import people_table, true_records, truth_tables

SOURCE = "mimic"
RECORD_CODES = MIMIC_CODES

_DAY, _HOUR = 86_400, 3_600  # times are seconds since 1970
_MOST_STAYS = 60


@dataclass(frozen=True)
class _Stays:
    """In order of person and admission."""

    person: NDArray[np.int64]
    admitted: NDArray[np.int64]
    discharged: NDArray[np.int64]


def study_settings(layout: str) -> str:
    return 'icd9 = "drop"\n'


def write(
    output: Output,
    chunk: Chunk,
    hazards: Hazards,
    layout: str,
    never_admitted_share: float = 0.03,
    diagnoses_per_admission: float | None = None,
) -> dict[str, pl.DataFrame]:
    rng, size = chunk.rng("people"), chunk.size
    anchor_year = rng.integers(2110, 2190, size)
    anchor_age = rng.triangular(19, 68, 97, size).astype(np.int64)
    anchor_age[anchor_age > 89] = 91
    birth = first_of_month(anchor_year - anchor_age, 1)
    entry = first_of_month(anchor_year - (rng.random(size) < 0.03), 1) + rng.integers(0, 365, size)
    real_year = rng.triangular(2008, 2018, 2022, size).astype(np.int64)
    shift = first_of_month(anchor_year, 1) - first_of_month(real_year, 1)
    data_end = day("2022-12-31") + shift

    exposure = PeopleAtRisk.of(
        male=rng.random(size) < 0.48,
        traits=draw_traits(rng, size),
        birth_day=birth - shift,
        death_from_age_days=entry - birth,
        reach_after=np.full(size, USUAL_REACH),
    )
    lives = draw_lives(rng, hazards, exposure, data_end + 500 - birth)
    death = np.minimum(birth + lives.death_age_days, NEVER).astype(np.int64)
    onset_day = np.minimum(birth[:, None] + lives.onset_age_days(len(DISEASES)), NEVER).astype(np.int32)
    had_at_entry = onset_day <= entry[:, None]
    admitted = rng.random(size) >= never_admitted_share
    stays = _draw_stays(rng, np.flatnonzero(admitted), entry, data_end, death, onset_day)
    person, discharge_day = stays.person, stays.discharged // _DAY
    unit = home_units(rng, had_at_entry)[person]
    unit = np.where(rng.random(len(unit)) < 0.15, unit[rng.permutation(len(unit))], unit)

    subject_id = pl.Series("subject_id", 10_000_000 + chunk.numbers())
    hadm_id = 20_000_000 + chunk.first * _MOST_STAYS + rng.permutation(len(person))
    ids = pl.DataFrame({"subject_id": subject_id.gather(person), "hadm_id": hadm_id})
    via_emergency = rng.random(len(person)) < 0.68
    # A patient under observation can leave the emergency department after their discharge.
    left_emergency = np.where(rng.random(len(person)) < 0.01, stays.discharged + 9 * _HOUR, stays.admitted + _HOUR)
    last_seen = entry.copy()
    left = np.maximum(discharge_day, via_emergency * (left_emergency // _DAY))
    last_seen_alive, is_alive = entry.copy(), stays.admitted // _DAY <= death[person]
    np.maximum.at(last_seen, person, left)
    np.maximum.at(last_seen_alive, person[is_alive], left[is_alive])
    death[(death > last_seen + 365) | ~admitted] = NEVER
    exit_day = np.minimum(death, last_seen_alive + 365)

    patients = pl.DataFrame(
        {
            "subject_id": subject_id,
            "gender": pick(("F", "M"), exposure.male),
            "anchor_age": anchor_age,
            "anchor_year": anchor_year,
            "real_year": real_year,
            "dod": dates(death),
        }
    )
    admissions = ids.with_columns(
        admittime=_times(stays.admitted),
        dischtime=_times(stays.discharged),
        deathtime=only(_times(stays.discharged), discharge_day == death[person]),
        edregtime=only(_times(stays.admitted - 4 * _HOUR), via_emergency),
        edouttime=only(_times(left_emergency), via_emergency),
    )
    transfers = _transfers(chunk, stays, unit, via_emergency, ids, subject_id, entry)

    coding = chunk.rng("coding")
    coded = coded_at_stays(coding, person, discharge_day, unit, onset_day, len(hospital_codes().icd10) - len(DISEASES))
    coded[coding.random(len(coded)) < 0.002] = False
    in_icd10 = discharge_day - shift[person] >= day("2015-10-01")
    diagnoses = _diagnoses(coding, coded, in_icd10, diagnoses_per_admission)
    stay = diagnoses["stay"].to_numpy()
    tables = {"patients": patients, "admissions": admissions, "transfers": transfers}
    tables["diagnoses_icd"] = ids[stay].hstack(diagnoses.drop("stay"))
    own_stays = admissions.with_columns(person=person, in_icd10=in_icd10, is_alive=is_alive)
    record_tables, records = draw_records(chunk.rng("records"), exposure, onset_day, subject_id, entry, own_stays)
    if layout == "1.0":
        del record_tables["omr"]
        records = records.filter(pl.col("system") != "omr")
    write_layout(output, chunk, layout, tables | {name: rows for name, rows in record_tables.items() if len(rows)})

    longest = (pl.col("outtime") - pl.col("intime")).arg_max()
    centres = transfers.drop_nulls().group_by("subject_id").agg(pl.col("careunit").get(longest))
    centre = subject_id.to_frame().join(centres, "subject_id", "left", maintain_order="left")["careunit"]
    people = people_table(
        subject_id, exposure.male, centre, birth=birth, records_start=entry, entry=entry, exit=exit_day, death=death
    )
    counted = np.minimum(discharge_day, exit_day[person])  # a stay dated just after death counts on that day
    kept = diagnoses.select(person=person[stay], code=pl.col("icd_code").str.head(3), date=dates(counted[stay]))
    kept = kept.filter((diagnoses["icd_version"] == 10).to_numpy())
    return truth_tables(people, admitted, kept, exposure, lives) | {"records": true_records(people, admitted, records)}


def _draw_stays(
    rng: np.random.Generator, patients: NDArray, entry: NDArray, data_end: NDArray, death: NDArray, onset_day: NDArray
) -> _Stays:
    # Most patients come once and a few very often, the sicker more so.
    diseases = (onset_day[patients] <= entry[patients, None]).sum(axis=1)
    returns = rng.poisson(rng.gamma(0.4, 2.1 + 0.2 * diseases))
    count = 1 + np.minimum(returns, _MOST_STAYS - 3 - len(EMERGENCIES))
    person, rank = np.repeat(patients, count), rank_within(np.repeat(patients, count))
    length = (4 * _HOUR + rng.gamma(1.2, 3.8 * _DAY, len(person))).astype(np.int64) // 60 * 60
    pause = (_DAY + rng.exponential(900 * _DAY / np.repeat(count, count) ** 0.7)).astype(np.int64) // 60 * 60
    pause[(rng.random(len(person)) < 0.002) & (length > _DAY)] = -_DAY // 2  # the next stay starts inside this one
    elapsed = np.cumsum(length + pause) - (length + pause)
    arrival = np.repeat(entry[patients] * _DAY + 60 * rng.integers(0, 1_440, len(patients)), count)
    admitted = arrival + elapsed - elapsed[np.arange(len(person)) - rank]
    happens = (rank == 0) | (admitted // _DAY < np.minimum(death, data_end)[person])
    person, admitted, length = person[happens], admitted[happens], length[happens]

    struck = onset_day[patients][:, [CODES.index(code) for code in EMERGENCIES]].astype(np.int64)
    row, place = np.nonzero((struck > entry[patients, None]) & (struck <= data_end[patients, None]))
    person = np.concatenate([person, patients[row]])
    admitted = np.concatenate([admitted, struck[row, place] * _DAY + 60 * rng.integers(0, 1_140, len(row))])
    length = np.concatenate([length, _DAY + 60 * rng.gamma(2, 3 * 1_440, len(row)).astype(np.int64)])
    discharged = np.minimum(admitted + length, death[person] * _DAY + 20 * _HOUR)

    # Some die in a last stay. A few have an organ donor's stay of negative length, or one dated after their death.
    dying = patients[(death[patients] <= data_end[patients]) & (rng.random(len(patients)) < 0.4)]
    kind = rng.choice(3, len(dying), p=[0.96, 0.02, 0.02])
    died = death[dying] * _DAY + 20 * _HOUR
    usual = np.maximum(died - 60 * rng.integers(300, 14_000, len(dying)), (entry[dying] + 1) * _DAY)
    person = np.concatenate([person, dying])
    admitted = np.concatenate([admitted, np.choose(kind, [usual, died + 2 * _HOUR, died + 2 * _DAY])])
    discharged = np.concatenate([discharged, died + 3 * _DAY * (kind == 2)])
    order = np.lexsort((admitted, person))
    return _Stays(person[order], admitted[order], discharged[order])


def _transfers(
    chunk: Chunk,
    stays: _Stays,
    unit: NDArray[np.int64],
    via_emergency: NDArray[np.bool_],
    ids: pl.DataFrame,
    subject_id: pl.Series,
    entry: NDArray[np.int64],
) -> pl.DataFrame:
    rng = chunk.rng("transfers")

    def rows(who: pl.DataFrame, event: str | pl.Series, place: str | pl.Series | None, *times: NDArray) -> pl.DataFrame:
        return who.with_columns(
            eventtype=pl.lit(event, pl.String),
            careunit=pl.lit(place, pl.String),
            intime=_times(times[0]),
            outtime=_times(times[1]) if times[1:] else pl.lit(None, pl.Datetime("ms")),
        )

    stay = np.repeat(np.arange(len(unit)), 1 + rng.poisson(0.9, len(unit)))
    is_main = rank_within(stay) == 0
    share = rng.exponential(size=len(stay)) + is_main
    share /= np.bincount(stay, share)[stay]
    before = np.cumsum(share) - share
    before -= before[is_main][stay]
    seconds = np.maximum(stays.discharged - stays.admitted, 600)[stay]
    moved_in, moved_out = (
        stays.admitted[stay] + np.round(part * seconds).astype(np.int64) for part in (before, before + share)
    )
    ward = pick(list(UNITS), np.where(is_main, unit[stay], rng.choice(unit, len(stay))))
    # Emergency visits with no admission can outlast a short stay, but do not decide the centre.
    visitor = rng.integers(0, chunk.size, int(1.35 * chunk.size))
    came = (entry[visitor] - 3) * _DAY - rng.integers(0, 300 * _DAY, len(visitor))
    visitors = pl.DataFrame({"subject_id": subject_id.gather(visitor)}).with_columns(hadm_id=pl.lit(None, pl.Int64))
    arrival = stays.admitted[via_emergency]
    waited = rng.integers(_HOUR, 4 * _HOUR, len(arrival))
    table = pl.concat(
        [
            rows(ids.filter(via_emergency), "ED", "Emergency Department", arrival - waited, arrival),
            rows(ids[stay], pick(("transfer", "admit"), is_main), ward, moved_in, moved_out),
            rows(ids, "discharge", None, stays.discharged),
            rows(visitors, "ED", "Emergency Department", came, came + rng.integers(_HOUR, 30 * _HOUR, len(came))),
        ]
    )
    transfer_id = pl.Series("transfer_id", 30_000_000 + chunk.first * 10 * _MOST_STAYS + np.arange(len(table)))
    return table[rng.permutation(len(table))].insert_column(2, transfer_id)


def _diagnoses(
    rng: np.random.Generator, coded: NDArray[np.bool_], in_icd10: NDArray[np.bool_], per_admission: float | None
) -> pl.DataFrame:
    stay, place = np.nonzero(coded)
    rows = np.arange(len(stay))
    rows = np.concatenate([rows, rows[rng.random(len(rows)) < 0.0005]])  # a code can repeat within a stay
    if per_admission is not None:
        rows = rng.permutation(rows)[: round(per_admission * len(coded))]
    rows = rows[np.argsort(stay[rows] + rng.random(len(rows)))]
    stay, place = stay[rows], place[rows]
    codes = hospital_codes()
    form = np.where(in_icd10[stay], rng.random(len(stay)) < 0.15, 2)
    table = pl.DataFrame(
        {
            "stay": stay,
            "seq_num": 1 + rank_within(stay),
            "icd_code": pick(codes.icd10 + codes.rarer_icd10 + codes.icd9, form * len(codes.icd10) + place),
            "icd_version": 9 + in_icd10[stay],
        }
    )
    return table[rng.permutation(len(table))]


def _times(seconds: NDArray[np.int64]) -> pl.Series:
    return pl.Series(1_000 * seconds).cast(pl.Datetime("ms"))
