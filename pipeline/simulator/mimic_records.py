"""MIMIC-IV's prescriptions, procedures and measurements, and what a reader must find in them."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lifecourse.simulator.care import OPERATED, SHARE_OPERATED, SIGNS, draw_care
from lifecourse.simulator.columns import dates, in_columns, pick
from lifecourse.simulator.hazards import PeopleAtRisk
from lifecourse.simulator.outcomes import CODES

# With the factor and the sum that give American units.
MIMIC_CODES = pl.DataFrame(
    [
        ("systolic", "omr", "systolic blood pressure", "mmHg", 1.0, 0.0),
        ("cholesterol", "mimic", "50907", "mg/dL", 38.67, 0.0),
        ("hba1c", "mimic", "50852", "%", 0.0915, 2.15),
        ("creatinine", "mimic", "50912", "mg/dL", 1 / 88.4, 0.0),
        ("alt", "mimic", "50861", "IU/L", 1.0, 0.0),
        *((sign.name, "name", sign.name, None, 1.0, 0.0) for sign in SIGNS if sign.kind == "drug"),
    ],
    ["name", "system", "code", "unit", "times", "plus"],
    orient="row",
)
LAB_ITEMS = pl.DataFrame(
    {
        "itemid": [50907, 50852, 50912, 50861],
        "label": ["Cholesterol, Total", "% Hemoglobin A1c", "Creatinine", "Alanine Aminotransferase (ALT)"],
    }
).with_columns(fluid=pl.lit("Blood"), category=pl.lit("Chemistry"))
# For each of OPERATED, in ICD-9 and then in ICD-10.
_PROCEDURES = (
    *("3607", "5123", "1341", "8151", "8154", "5300"),
    *("027034Z", "0FT44ZZ", "08RJ3JZ", "0SR9019", "0SRC0J9", "0YQ50ZZ"),
)
_COLUMNS = {
    "prescriptions": "subject_id hadm_id pharmacy_id poe_id poe_seq order_provider_id starttime stoptime drug_type "
    "drug formulary_drug_cd gsn ndc prod_strength form_rx dose_val_rx dose_unit_rx form_val_disp form_unit_disp "
    "doses_per_24_hrs route",
    "labevents": "labevent_id subject_id hadm_id specimen_id itemid order_provider_id charttime storetime value "
    "valuenum valueuom ref_range_lower ref_range_upper flag priority comments",
    "procedures_icd": "subject_id hadm_id seq_num chartdate icd_code icd_version",
    "omr": "subject_id chartdate seq_num result_name result_value",
}


def draw_records(
    rng: np.random.Generator,
    exposure: PeopleAtRisk,
    onset_day: NDArray,
    subject_id: pl.Series,
    entry: NDArray,
    stays: pl.DataFrame,
) -> tuple[dict[str, pl.DataFrame], pl.DataFrame]:
    """The tables and the true records. `stays` has the admissions, with `person`, `in_icd10` and `is_alive`."""
    treated = stays.filter("is_alive", pl.col("dischtime") > pl.col("admittime"))
    time = pl.col("admittime") + (pl.col("dischtime") - pl.col("admittime")) / 3
    # Some are seen as outpatients first, whether or not they are ever admitted.
    outpatient = np.flatnonzero(rng.random(len(entry)) < 0.3)
    noon = dates(entry[outpatient] - 20).cast(pl.Datetime("ms")).dt.offset_by("12h")
    contacts = pl.concat(
        [
            treated.select("person", "hadm_id", "dischtime", "in_icd10", time=time.dt.truncate("1m")),
            pl.DataFrame({"person": outpatient, "time": noon, "dischtime": noon}),
        ],
        how="diagonal",
    )
    person, last_day = contacts["person"].to_numpy(), contacts["dischtime"].cast(pl.Date).cast(pl.Int64).to_numpy()
    care = draw_care(rng, exposure, onset_day, person, last_day).join(MIMIC_CODES, "name", maintain_order="left")
    rows = pl.concat([care, _procedures(rng, onset_day, person, last_day, contacts["in_icd10"])], how="diagonal")
    rows = rows.hstack(contacts[rows["contact"]])
    is_outpatient, system, code = pl.col("hadm_id").is_null(), pl.col("system"), pl.col("code")
    rows = rows.filter((system == "mimic") | ((system == "omr") == is_outpatient))
    value = pl.col("value") * pl.col("times") + pl.col("plus")
    rows = rows.with_columns(
        subject_id=subject_id.gather(rows["person"]),
        date=pl.col("time").cast(pl.Date),
        value=pl.when(system == "omr").then(value.round()).otherwise(value.round(2)),
        storetime=pl.when(system == "mimic").then(pl.col("time").dt.offset_by("1h")),
        seq_num=1,
    )

    lower = (pl.col("value") * 0.6).round()
    pressures = rows.filter(system="omr")
    tables = {
        "prescriptions": rows.filter(kind="drug").with_columns(
            starttime="time", stoptime="dischtime", drug_type=pl.lit("MAIN"), drug=code.str.to_titlecase()
        ),
        "labevents": rows.filter(system="mimic").with_columns(
            itemid=code, charttime="time", valuenum="value", valueuom="unit"
        ),
        "procedures_icd": rows.filter(kind="procedure").with_columns(
            chartdate="date", icd_code=code, icd_version=9 + pl.col("in_icd10")
        ),
        "omr": pressures.with_columns(
            chartdate="date",
            result_name=pl.lit("Blood Pressure"),
            result_value=pl.format("{}/{}", pl.col("value").cast(pl.Int64), lower.cast(pl.Int64)),
        ),
    }
    diastolic = pressures.with_columns(code=pl.lit("diastolic blood pressure"), value=lower)
    truth = _with_known_dates(pl.concat([rows, diastolic]), stays)
    return {name: in_columns(table, _COLUMNS[name]) for name, table in tables.items()}, truth


def _procedures(
    rng: np.random.Generator, onset_day: NDArray, person: NDArray, last_day: NDArray, in_icd10: pl.Series
) -> pl.DataFrame:
    """For a disease of the last three months."""
    since = last_day[:, None] - onset_day[:, [CODES.index(code) for code in OPERATED]][person]
    contact, place = np.nonzero((since >= 0) & (since < 90) & (rng.random(since.shape) < SHARE_OPERATED))
    is_new = in_icd10.fill_null(False).to_numpy()[contact]
    coded = {
        "system": pick(("icd9proc", "icd10pcs"), is_new),
        "code": pick(_PROCEDURES, place + len(OPERATED) * is_new),
    }
    return pl.DataFrame({"contact": np.ascontiguousarray(contact), **coded}).with_columns(kind=pl.lit("procedure"))


def _with_known_dates(rows: pl.DataFrame, stays: pl.DataFrame) -> pl.DataFrame:
    """What is recorded on a day in hospital is known at discharge."""
    spans = stays.select(
        "person", arrived=pl.coalesce("edregtime", "admittime").cast(pl.Date), left=pl.col("dischtime").cast(pl.Date)
    )
    within = (
        rows.select("person", "date")
        .unique()
        .join(spans, "person")
        .filter(pl.col("date").is_between("arrived", "left"))
    )
    discharges = within.group_by("person", "date").agg(pl.col("left").max())
    rows = rows.join(discharges, ["person", "date"], "left", maintain_order="left")
    return rows.with_columns(known_date=pl.max_horizontal("date", "left", pl.col("storetime").cast(pl.Date)))
