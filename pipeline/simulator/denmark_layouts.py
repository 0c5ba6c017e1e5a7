"""The Danish registers under each supplier's names, in each kind of file."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

import polars as pl

from lifecourse.simulator.denmark_authority import authority_tables
from lifecourse.simulator.denmark_contacts import LPR3_FROM
from lifecourse.simulator.files import Output

Tables = Iterator[tuple[str, pl.DataFrame]]

_MOST_CONTACTS_PER_PERSON = 10_000
_YEAR = "file_year"


@dataclass(frozen=True)
class Registers:
    persons: pl.DataFrame
    deaths: pl.DataFrame
    contacts: pl.DataFrame
    diagnoses: pl.DataFrame
    prescriptions: pl.DataFrame
    results: pl.DataFrame
    first_person: int


class DeliveryLayout(NamedTuple):
    supplier: Literal["dst", "sds"] = "dst"
    sister_pairs: bool = False
    lpr3: tuple[str, ...] = ()  # with none, LPR2 runs on to the end
    persons: Literal["bef", "snapshots", "cpr"] = "bef"
    dod: bool = True
    split_migrations: bool = False
    files: Literal["csv", "by-year", "semicolons", "parquet", "stata", "spelled"] = "csv"


_DELIVERIES = {
    "lpr2": DeliveryLayout(),
    "by-year": DeliveryLayout(sister_pairs=True, persons="snapshots", files="by-year"),
    "sds": DeliveryLayout("sds", sister_pairs=True, persons="cpr", dod=False, files="semicolons"),
    "sds-delivery": DeliveryLayout("sds", sister_pairs=True, lpr3=("f",), persons="cpr", dod=False),
    "lpr3-f": DeliveryLayout(sister_pairs=True, lpr3=("f",)),
    "lpr-a": DeliveryLayout(sister_pairs=True, lpr3=("a",)),
    "successors": DeliveryLayout(sister_pairs=True, lpr3=("f", "a"), split_migrations=True),
    "death-causes": DeliveryLayout(dod=False),
    "parquet": DeliveryLayout(sister_pairs=True, lpr3=("a",), files="parquet"),
    "stata": DeliveryLayout(lpr3=("f",), files="stata"),
    "date-spellings": DeliveryLayout(lpr3=("a",), files="spelled"),
}
_PAIR_NAMES = {
    "dst": {"somatic": "lpr", "psychiatric": "psyk", "private": "priv", "open": "uaf"},
    "sds": {"somatic": "t", "psychiatric": "t_psyk", "private": "t_priv", "open": "t_uaf"},
}


def write_layout(output: Output, layout: str, registers: Registers) -> None:
    delivery = _DELIVERIES[layout]
    for tables in (_persons, _migrations, _deaths, _lpr2, _lpr3, _records):
        for name, table in tables(registers, delivery):
            named = authority_tables(name, table, registers.persons) if layout == "sds-delivery" else [(name, table)]
            for file, rows in named:
                _write(output, delivery, file, rows)


def _persons(registers: Registers, delivery: DeliveryLayout) -> Tables:
    persons, male = registers.persons, pl.col("male")
    bef = [
        "pnr",
        pl.when(male).then(1).when(~male).then(2).otherwise(9).alias("koen"),
        pl.col("birth").alias("foed_dag"),
    ]
    if delivery.persons == "bef":
        yield "bef", persons.select(bef)
    elif delivery.persons == "cpr":
        dead, emigrated = pl.col("death").is_not_null(), pl.col("emigration").is_not_null()
        cpr = persons.select(
            v_pnr="pnr",
            c_kon=pl.when(male).then(pl.lit("M")).when(~male).then(pl.lit("K")),
            d_foddato="birth",
            c_status=pl.when(dead).then(pl.lit("90")).when(emigrated).then(pl.lit("80")).otherwise(pl.lit("01")),
            d_status_hen_start=pl.coalesce("death", "emigration"),
        )
        yield "t_person", cpr
    else:
        # Real snapshots begin in 1985. These begin with the patient register and miss nobody, so that the people are
        # those of every other layout.
        for year in range(1976, 2023):
            eve = date(year, 12, 31)
            abroad = ((pl.col("leave") <= eve) & (pl.col("back") > eve)).fill_null(False)
            resident = (pl.col("start") <= date(year + 1, 1, 1)) & (pl.col("birth") <= eve) & (pl.col("last") > eve)
            yield f"BEF{year}12", persons.filter((resident & ~abroad) | (pl.col("start").dt.year() == year)).select(bef)


def _migrations(registers: Registers, delivery: DeliveryLayout) -> Tables:
    moves = pl.concat(
        registers.persons.select("pnr", indud_kode=pl.lit(direction), haend_dato=column).drop_nulls()
        for column, direction in {"emigration": "U", "back": "I", "arrival": "I", "leave": "U"}.items()
    )
    if not delivery.split_migrations:
        yield "vnds", moves
        return
    is_recent = pl.col("haend_dato").dt.year() >= 2005
    yield "vnds_hist", moves.filter(~is_recent)
    yield "vnds_ind", moves.filter(is_recent, indud_kode="I").drop("indud_kode")
    yield "vnds_ud", moves.filter(is_recent, indud_kode="U").drop("indud_kode")


def _deaths(registers: Registers, delivery: DeliveryLayout) -> Tables:
    deaths, year = registers.deaths, pl.col("date").dt.year()
    if delivery.dod:
        yield "dod", deaths.select("pnr", doddato="date")
    early = deaths.filter(year <= 2001).select("pnr", d_dodsdto="date", c_dod1="underlying", c_dod2="contributing")
    yield "dodsaars", early
    middle = deaths.filter(year.is_between(2002, 2022)).select(
        "pnr",
        d_dodsdato=pl.when(~pl.col("found_dead")).then("date"),
        d_statdato="date",
        c_dodtilgrundl_acme="underlying",
        c_dod_1a="underlying",
        c_dod_21="contributing",
    )
    yield "dodsaasg", middle
    late = deaths.filter(year >= 2022).select("pnr", doedsdato="date", doedsaarsag_tilgrundliggende="underlying")
    yield "dodsaarsager", late


def _keyed(registers: Registers, wanted: pl.Expr) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Some contacts and their diagnoses. Each selection numbers its contacts afresh, so keys recur between pairs."""
    number = pl.int_range(pl.len(), dtype=pl.Int64) + registers.first_person * _MOST_CONTACTS_PER_PERSON
    # Eighteen digits: some start with 0, and neighbours are equal as floats.
    key = (number + (number // 100 % 10) * 10**17).cast(pl.String).str.zfill(18)
    contacts = registers.contacts.with_columns(contact=pl.int_range(pl.len())).filter(wanted).with_columns(key=key)
    return contacts, registers.diagnoses.join(
        contacts.select("contact", "key", "end"), "contact", maintain_order="left"
    )


def _lpr2(registers: Registers, delivery: DeliveryLayout) -> Tables:
    in_lpr2 = pl.col("start").cast(pl.Int32) < LPR3_FROM if delivery.lpr3 else pl.col("start").is_not_null()
    person, key, parent = (
        ("pnr", "recnum", "recnum") if delivery.supplier == "dst" else ("v_cpr", "k_recnum", "v_recnum")
    )
    year = pl.col("end").dt.year().fill_null(2023).alias(_YEAR)
    for pair, name in _PAIR_NAMES[delivery.supplier].items():
        if (pair != "somatic" and not delivery.sister_pairs) or (pair == "open" and delivery.lpr3):
            continue
        contacts, diagnoses = _keyed(registers, in_lpr2 & ((pl.col("pair") == pair) | (not delivery.sister_pairs)))
        admissions = contacts.select(
            pl.col("pnr").alias(person),
            pl.col("key").alias(key),
            year,
            c_pattype=2 * pl.col("outpatient").cast(pl.Int8),
            d_inddto="start",
            d_uddto="end",
        )
        yield f"{name}_adm", admissions
        # Until 1994 a modifier marks a doubted diagnosis. Later ones are written as referral diagnoses.
        has_modifier, doubted = year <= 1994, pl.col("doubted")
        harmless = pl.when(pl.col("contact") % 20 == 0).then(3 + pl.col("contact") // 20 % 5).otherwise(0)
        codes = diagnoses.select(
            pl.col("key").alias(parent),
            year,
            c_diag="code",
            c_diagtype=pl.when(doubted & ~has_modifier).then(pl.lit("H")).otherwise("type"),
            c_tildiag=pl.when(type="+").then(pl.lit("TUL1")),
            c_diagmod=pl.when(has_modifier).then(pl.when(doubted).then(1 + pl.col("contact") % 2).otherwise(harmless)),
        )
        yield f"{name}_diag", codes


def _lpr3(registers: Registers, delivery: DeliveryLayout) -> Tables:
    in_lpr3 = pl.col("start").cast(pl.Int32) >= LPR3_FROM
    refuted = pl.when("doubted").then(pl.lit("Ja")).when(pl.col("contact") % 3 > 0).then(pl.lit("Nej"))
    if "f" in delivery.lpr3:
        contacts, diagnoses = _keyed(registers, in_lpr3)
        yield "kontakter", contacts.select(cpr="pnr", dw_ek_kontakt="key", dato_start="start", dato_slut="end")
        codes = diagnoses.select(
            dw_ek_kontakt="key", diagnosekode="code", diagnosetype="type", senere_afkraeftet=refuted
        )
        yield "diagnoser", codes
    if "a" in delivery.lpr3:
        contacts, diagnoses = _keyed(registers, pl.col("start").dt.year() >= 2017)
        visits = contacts.select(
            "pnr",
            dw_ek_kontakt="key",
            kont_starttidspunkt=pl.col("start").cast(pl.Datetime("ms")) + pl.duration(hours=8, minutes=30),
            kont_sluttidspunkt=pl.col("end").cast(pl.Datetime("ms")) + pl.duration(hours=23, minutes=45),
            lprindberetningssystem=pl.when(in_lpr3).then(pl.lit("LPR3")).otherwise(pl.lit("LPR2")),
        )
        yield "lpr_a_kontakt", visits
        codes = diagnoses.select(
            dw_ek_kontakt="key", diag_kode="code", diag_kode_type="type", senere_afkraeftet=refuted
        )
        yield "lpr_a_diagnose", codes


def _records(registers: Registers, delivery: DeliveryLayout) -> Tables:
    yield "lmdb", registers.prescriptions.with_columns(pl.col("eksd").dt.year().alias(_YEAR))
    yield "lab_dm_forsker", registers.results


def _write(output: Output, delivery: DeliveryLayout, name: str, table: pl.DataFrame) -> None:
    if _YEAR in table.columns and delivery.files in ("by-year", "parquet"):
        for (year,), rows in sorted(table.partition_by(_YEAR, as_dict=True, include_key=False).items()):
            if delivery.files == "parquet":
                output.append(f"{name}/year={year}/part-0.parquet", rows.with_columns(year=year))
            else:  # columns come and go between years, and so do their capitals
                rows = rows.drop("c_diagmod", strict=False) if year > 1994 else rows
                output.append(f"{name.upper()}{year}.csv", rows.rename(str.upper) if year % 2 else rows)
        return
    table = table.drop(_YEAR, strict=False)
    clock = "%Y-%m-%d %H:%M:%S"
    match delivery.files:
        case "parquet":
            output.append(f"{name}/part-0.parquet", table)
        case "stata":
            output.append(f"{name}.dta", table)
        case "semicolons":
            output.append(f"{name}.csv", table.rename(str.upper), separator=";", line_terminator="\r\n")
        case "spelled":
            output.append(f"{name}.csv", table.select(_spelled(name, *column) for column in table.schema.items()))
        case _:
            output.append(f"{name}.csv", table, datetime_format=clock)


def _spelled(table: str, name: str, dtype: pl.DataType) -> pl.Expr:
    """Each table writes its dates in another of the ways that exports from SAS and Stata do."""
    column = pl.col(name)
    if name in ("c_diag", "diag_kode"):
        return column.str.pad_end(10)
    if dtype == pl.Datetime:
        return column.dt.strftime("%d%b%Y:%H:%M:%S").str.to_uppercase().fill_null(".")
    if dtype != pl.Date:
        return column
    spellings = {
        "lpr_adm": column.dt.strftime("%d%b%Y").str.to_uppercase().str.replace_many({"MAY": "MAJ", "OCT": "OKT"}),
        "bef": column.dt.strftime("%Y%m%d"),
        "dod": (column - date(1960, 1, 1)).dt.total_days().cast(pl.String),
        "vnds": column.dt.strftime("%d.%m.%Y"),
        "dodsaars": column.dt.strftime("%d-%m-%Y"),
    }
    return spellings.get(table, column.dt.strftime("%d%b%Y").str.to_lowercase()).fill_null(".")
