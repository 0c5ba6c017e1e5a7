"""MIMIC-IV's tables with the columns and folders of each release."""

import polars as pl

from lifecourse.simulator.chunks import Chunk
from lifecourse.simulator.files import Output
from lifecourse.simulator.mimic_codes import hospital_codes
from lifecourse.simulator.mimic_records import LAB_ITEMS

_ZIPPED_FOLDER = "mimic-iv-3.1"


def write_layout(output: Output, chunk: Chunk, layout: str, tables: dict[str, pl.DataFrame]) -> None:
    release = {"unzipped": "2.2", "zip": "3.1"}.get(layout, layout)
    tables = {
        **tables,
        "patients": _patients(tables["patients"], tables["admissions"], release),
        "admissions": _admissions(tables["admissions"], release),
    }
    if chunk.first == 0:
        tables["d_icd_diagnoses"] = hospital_codes().dictionary
        tables["d_labitems"] = LAB_ITEMS
    for name, table in tables.items():
        module = "core" if release == "1.0" and name in ("patients", "admissions", "transfers") else "hosp"
        path = f"{module}/{name}.csv.gz"
        if layout == "unzipped":  # as exported from the official PostgreSQL schema, which pads codes
            path = path.removesuffix(".gz")
            table = table.with_columns(pl.col("^icd_code$").str.pad_end(7))
        elif layout == "zip":
            path = f"{_ZIPPED_FOLDER}/{path}"
            output.archive_when_done(_ZIPPED_FOLDER, f"{_ZIPPED_FOLDER}.zip")
        output.append(path, table, datetime_format="%Y-%m-%d %H:%M:%S")


def _patients(patients: pl.DataFrame, admissions: pl.DataFrame, release: str) -> pl.DataFrame:
    group = (2008 + (pl.col("real_year") - 2008) // 3 * 3).clip(upper_bound=2020 if release == "3.1" else 2017)
    dod = pl.col("dod")
    if release == "1.0":  # deathtime has to stand in; deaths out of hospital stay, so that the people are the same
        in_hospital = admissions.drop_nulls("deathtime")["subject_id"]
        dod = pl.when(~pl.col("subject_id").is_in(in_hospital.implode())).then(dod)
    columns = "subject_id", "gender", "anchor_age", "anchor_year"
    return patients.select(*columns, anchor_year_group=pl.format("{} - {}", group, group + 2), dod=dod)


def _admissions(admissions: pl.DataFrame, release: str) -> pl.DataFrame:
    emergency, died = pl.col("edregtime").is_not_null(), pl.col("deathtime").is_not_null()

    def either(condition: pl.Expr, text: str, otherwise: str | None) -> pl.Expr:
        return pl.when(condition).then(pl.lit(text)).otherwise(pl.lit(otherwise))

    table = admissions.select(
        *("subject_id", "hadm_id", "admittime", "dischtime", "deathtime"),
        admission_type=either(emergency, "EW EMER.", "ELECTIVE"),
        admit_provider_id=pl.lit("P00000"),
        admission_location=either(emergency, "EMERGENCY ROOM", "PHYSICIAN REFERRAL"),
        discharge_location=either(died, "DIED", "HOME"),
        insurance=either(pl.col("subject_id") % 2 == 0, "Medicare", "Private" if release == "3.1" else "Other"),
        language=pl.lit("English" if release == "3.1" else "ENGLISH"),
        marital_status=either(pl.col("subject_id") % 3 > 0, "MARRIED", None),
        race=pl.lit("UNKNOWN"),
        edregtime="edregtime",
        edouttime="edouttime",
        hospital_expire_flag=died.cast(pl.Int8),
    ).reverse()
    return table.drop("admit_provider_id").rename({"race": "ethnicity"}) if release == "1.0" else table
