"""UK Biobank's record tables, and the drugs, procedures and measurements that a reader must find.

The tables only repeat diagnoses that the first occurrences have. An episode that gives one lasts a day.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lifecourse.simulator.care import OPERATED, SHARE_OPERATED, check_ups, draw_care
from lifecourse.simulator.columns import NEVER, dates, day, in_columns, only, rank_within
from lifecourse.simulator.hazards import PeopleAtRisk
from lifecourse.simulator.ukb_fields import SCOTTISH_CENTRES, UNITS, WELSH_CENTRES, Columns
from lifecourse.simulator.ukb_sources import HOSPITAL, PRIMARY_CARE, Sources

Tables = dict[str, pl.DataFrame]

_VISION, _SCOTLAND, _TPP, _WALES = 1, 2, 3, 4
_OPCS4 = dict(zip(OPERATED, ("K751", "J183", "C751", "W371", "W401", "T202"), strict=True))
# The code in Read 2, and in what TPP and Scotland use in its place.
_READ2_AND_OTHER = {
    "systolic": ("2469.", "2469."), "diastolic": ("246A.", "246A."), "cholesterol": ("44P..", "XE2eD"),
    "hba1c": ("42W5.", "XaPbt"), "creatinine": ("44J3.", "XE2q5"), "alt": ("44G3.", "XaLJx"),
    "I10": ("G20..", "XE0Ub"), "E11": ("C10F.", "X40J5"), "J45": ("H33..", "H33.."), "E03": ("C04..", "X40IQ"),
    "simvastatin": ("bxd5.", "02120000"), "ramipril": ("bi67.", "02050501"), "metformin": ("f41y.", "06010202"),
    "nicotine": ("du3a.", "04100200"), "levothyroxine": ("f922.", "06020100"), "paracetamol": ("di21.", "04070100"),
}  # fmt: skip
GP_CODES = pl.DataFrame(
    [
        (name, system, code)
        for name, (read2, other) in _READ2_AND_OTHER.items()
        for system, code in (("read2", read2), ("bnf" if other.isdigit() else "ctv3", other))
    ],
    ["name", "system", "code"],
    orient="row",
)
_HESIN = (
    "eid ins_index dsource source epistart epiend epidur bedyear epistat epitype epiorder spell_index spell_seq "
    "spelbgin spelend speldur pctcode gpprpct category elecdate elecdur admidate admimeth_uni admimeth admisorc_uni "
    "admisorc firstreg classpat_uni classpat intmanag_uni intmanag mainspef_uni mainspef tretspef_uni tretspef "
    "operstat disdate dismeth_uni dismeth disdest_uni disdest carersi"
)
_COLUMNS = {
    "hesin": _HESIN,
    "hesin_diag": "eid ins_index arr_index level diag_icd9 diag_icd9_nb diag_icd10 diag_icd10_nb",
    "hesin_oper": "eid ins_index arr_index level opdate oper3 oper3_nb oper4 oper4_nb posopdur preopdur",
    "gp_clinical": "eid data_provider event_dt read_2 read_3 value1 value2 value3",
    "gp_scripts": "eid data_provider issue_date read_2 bnf_code dmd_code drug_name quantity",
    "gp_registrations": "eid data_provider reg_date deduct_date",
}


@dataclass(frozen=True)
class Participants:
    eid: pl.Series
    centre: NDArray[np.int64]
    exit_day: NDArray[np.int64]
    exposure: PeopleAtRisk
    sources: Sources
    known_day: NDArray[np.float32]  # (people, diseases): once it has both begun and been recorded


def record_tables(rng: np.random.Generator, people: Participants, reports: pl.DataFrame) -> tuple[Tables, pl.DataFrame]:
    """The tables and the true records. `reports` has the person, code, day and source of each first occurrence."""
    provider = np.select(
        [np.isin(people.centre, SCOTTISH_CENTRES), np.isin(people.centre, WELSH_CENTRES)],
        [_SCOTLAND, _WALES],
        np.where(rng.random(len(people.centre)) < 0.15, _VISION, _TPP),
    )
    hospital, operations = _hospital(rng, people, reports.filter(source=HOSPITAL))
    gp, care = _gp(rng, people, provider, reports.filter(source=PRIMARY_CARE))
    tables = {**hospital, **gp, "gp_registrations": _registrations(rng, people, provider)}
    for name, rows in tables.items():
        tables[name] = in_columns(rows.with_columns(eid=people.eid.gather(rows["person"])), _COLUMNS[name])
    return tables, pl.concat([operations, care, _unlinked(people.sources)], how="diagonal")


def _unlinked(sources: Sources) -> pl.DataFrame:
    """The mark that a reader gives, at recruitment, to people with no GP records."""
    person = np.flatnonzero(~sources.has_gp)
    recruited = dates(sources.hospital_alone_after[person])
    return pl.DataFrame({"person": person, "date": recruited, "known_date": recruited}).with_columns(
        kind=pl.lit("measurement"), system=pl.lit("local"), code=pl.lit("unlinked"), value=1.0
    )


def _hospital(rng: np.random.Generator, people: Participants, reports: pl.DataFrame) -> tuple[Tables, pl.DataFrame]:
    """A day case for each report, and for a fifth a later stay, in which a second episode may repeat the code."""
    person, first = reports["person"].to_numpy(), reports["day"].to_numpy()
    again = np.flatnonzero((rng.random(len(first)) < 0.2) & (first + 20 < people.exit_day[person]))
    admitted = rng.integers(first[again] + 1, people.exit_day[person[again]] - 10)
    discharged = admitted + rng.integers(0, 10, len(again))
    is_split = discharged > admitted + 5
    moved = np.where(is_split, admitted + 2, discharged)
    parts = (
        (np.arange(len(first)), first, first, first, first),
        (again, admitted, admitted, moved, np.where(is_split, NEVER, discharged)),
        tuple(days[is_split] for days in (again, admitted, moved, discharged, discharged)),
    )
    row, *days = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(person[row], kind="stable")
    row = row[order]
    admidate, epistart, epiend, disdate = (each[order] for each in days)
    episodes = pl.DataFrame(
        {
            "person": person[row],
            "ins_index": rank_within(person[row]),
            "epistart": only(dates(epistart), (epistart > admidate) | (rng.random(len(row)) > 0.01)),
            **{name: dates(each) for name, each in (("epiend", epiend), ("admidate", admidate), ("disdate", disdate))},
            "diag_icd10": reports["code"].gather(row),
        }
    ).with_columns(dsource=pl.lit("HES"), epistat=3, arr_index=0, level=1)
    is_operated = (epistart == first[row]) & (rng.random(len(row)) < SHARE_OPERATED)
    operations = episodes.filter(is_operated, pl.col("diag_icd10").is_in(OPERATED)).with_columns(
        oper4=pl.col("diag_icd10").replace(_OPCS4), opdate=pl.when(pl.col("ins_index") % 10 > 0).then("admidate")
    )
    truth = operations.select(
        "person", kind=pl.lit("procedure"), system=pl.lit("opcs4"), code="oper4", date="admidate", known_date="disdate"
    )
    return {"hesin": episodes, "hesin_diag": episodes, "hesin_oper": operations}, truth


def _gp(
    rng: np.random.Generator, people: Participants, provider: NDArray, reports: pl.DataFrame
) -> tuple[Tables, pl.DataFrame]:
    person, seen = check_ups(rng, len(provider), day("2000"), day("2018"))
    kept = people.sources.has_gp[person] & (
        seen <= np.minimum(people.sources.hospital_alone_after, people.exit_day)[person]
    )
    person, seen = person[kept], seen[kept]
    care = draw_care(rng, people.exposure, people.known_day, person, seen)
    contact = care["contact"].to_numpy()
    care = care.with_columns(pl.col("value").round(1), person=person[contact], date=dates(seen[contact]))
    name, code, value, source = map(pl.col, ("name", "code", "value", "data_provider"))
    lower = (value * 0.6).round()
    diagnoses = reports.select("person", kind=pl.lit("diagnosis"), name="code", date=dates(reports["day"]))
    diastolic = care.filter(name="systolic").with_columns(name=pl.lit("diastolic"), value=lower)
    rows = pl.concat([care, diastolic, diagnoses], how="diagonal")
    is_drug, has_bnf = pl.col("kind") == "drug", source.is_in([_SCOTLAND, _TPP])
    rows = rows.with_columns(data_provider=provider[rows["person"].to_numpy()]).with_columns(
        system=pl.when(is_drug & has_bnf)
        .then(pl.lit("bnf"))
        .when(source == _TPP)
        .then(pl.lit("ctv3"))
        .otherwise(pl.lit("read2"))
    )
    rows = rows.join(GP_CODES, ["name", "system"], maintain_order="left")
    # TPP's codes of the BNF have two more digits.
    rows = rows.with_columns(code=pl.when(is_drug, source == _TPP).then(code + "00").otherwise(code))
    truth = rows.filter(pl.col("kind") != "diagnosis").with_columns(
        known_date="date", unit=pl.when(name == "hba1c").then(pl.lit("mmol/mol"))
    )

    # Outside TPP one row has both pressures. Scotland puts the lower one first, and any other value second.
    is_pair, is_scottish = (name == "systolic") & (source != _TPP), source == _SCOTLAND
    clinical = rows.filter(~is_drug, (name != "diastolic") | (source == _TPP)).with_columns(
        event_dt="date",
        read_2=pl.when(is_pair).then(pl.lit("246..")).when(source != _TPP).then(code),
        read_3=pl.when(source == _TPP).then(code),
        value1=pl.when(~is_scottish).then(value).when(is_pair).then(lower),
        value2=pl.when(is_scottish).then(value).when(is_pair).then(lower),
    )
    undated = clinical.gather_every(200, 199).with_columns(event_dt=pl.date(2037, 7, 7))
    scripts = rows.filter(is_drug).with_columns(
        issue_date="date",
        read_2=pl.when(source == _VISION).then(code + "00").when(source == _WALES).then(code),
        bnf_code=pl.when(source == _TPP)
        .then(code.str.replace_all(r"(\d\d)", "$1.").str.head(-1))
        .when(is_scottish)
        .then(code),
        drug_name=pl.when(source != _WALES).then(name.str.to_titlecase() + " tablets"),
    )
    return {"gp_clinical": pl.concat([clinical, undated]), "gp_scripts": scripts}, truth


def _registrations(rng: np.random.Generator, people: Participants, provider: NDArray) -> pl.DataFrame:
    """From the start of a person's records, with no gap. A tenth change their practice."""
    person = np.flatnonzero(people.sources.has_gp)
    start, exit_day = people.sources.start[person], people.exit_day[person]
    end = np.where(exit_day < people.sources.hospital_alone_after[person], exit_day, NEVER)
    moved = np.where(rng.random(len(person)) < 0.1, rng.integers(start + 1, day("2006")), NEVER)
    columns = {"person": person, "data_provider": provider[person]}
    first = pl.DataFrame({**columns, "reg_date": dates(start), "deduct_date": dates(np.minimum(moved, end))})
    second = pl.DataFrame({**columns, "reg_date": dates(moved), "deduct_date": dates(end)})
    return pl.concat([first, second.filter(moved < NEVER)])


def measured_at_visits(table: Columns) -> pl.DataFrame:
    """The true measurements of a main table. Blood pressure is the mean of two readings, automated or else manual."""
    values = {(field, visit): cells for (field, visit, _), cells in table.items() if field in UNITS}
    readings = (pl.coalesce(table[4080, 0, slot], table[93, 0, slot]).alias(str(slot)) for slot in (0, 1))
    values[4080, 0] = pl.select(pl.mean_horizontal(readings)).to_series()
    return pl.concat(
        pl.DataFrame({"person": np.arange(len(cells)), "date": table[53, visit, 0], "value": cells.cast(pl.Float64)})
        .drop_nulls()
        .with_columns(
            kind=pl.lit("measurement"),
            system=pl.lit("ukb"),
            code=pl.lit(str(field)),
            known_date="date",
            unit=pl.lit(UNITS[field], pl.String),
        )
        for (field, visit), cells in values.items()
    )
