"""The tables of MIMIC-IV's hospital module that are read."""

from lifecourse.assets.files.kinds import Field, FileKind

_PERSON_ID = Field("person_id", "id", ("subject_id",))
_ADMISSION_ID = Field("admission_id", "key", ("hadm_id",))
# The rest of the hospital module, and the intensive care, emergency and note modules: up to hundreds of gigabytes.
_OTHER_TABLES = (
    *("d_hcpcs", "d_icd_*", "d_items", "drgcodes", "emar", "emar_detail", "pharmacy", "poe"),
    *("poe_detail", "provider", "services", "caregiver", "icustays"),
    *(f"{name}events" for name in ("hcpcs", "microbiology", "chart", "datetime", "ingredient", "procedure")),
    *("inputevents", "outputevents", "edstays", "*ed/diagnosis", "medrecon", "pyxis", "triage", "vitalsign"),
    *("discharge", "discharge_detail", "radiology", "radiology_detail", "demo_subject_id", "sha256sums"),
)

PATIENTS = FileKind(
    "patients",
    (
        _PERSON_ID,
        Field("gender", labelled=True),
        Field("anchor_age", "integer"),
        Field("anchor_year", "integer"),
        Field(
            "dod",
            "date",
            ("dod", "death_date", "date_of_death"),
            required=False,
            bounds_follow_up=True,
            hint="death|dead|died",
        ),
    ),
    unless=("hadm_id",),
    beside=_OTHER_TABLES,
)
ADMISSIONS = FileKind(
    "admissions",
    (
        _PERSON_ID,
        _ADMISSION_ID,
        Field("admit_time", "timestamp", ("admittime",)),
        Field("discharge_time", "timestamp", ("dischtime",), if_partial="last"),
        Field("death_time", "timestamp", ("deathtime",), required=False, bounds_follow_up=True, hint="death"),
        Field("died", "integer", ("hospital_expire_flag",), required=False),
        Field("emergency_in_time", "timestamp", ("edregtime",), required=False),
        Field("emergency_out_time", "timestamp", ("edouttime",), required=False),
    ),
    unless=("stay_id", "visit", "age"),  # tables that users derive from it
)
# Procedures and the emergency module's diagnoses have much the same columns.
DIAGNOSES = FileKind(
    "diagnoses",
    (
        _PERSON_ID,
        _ADMISSION_ID,
        Field("code", "codes", ("icd_code",), labelled=True),
        Field("icd_version", "integer"),
        Field("seq_num", "integer", required=False, is_descriptive=True),
    ),
    unless=("chartdate", "stay_id"),
)
TRANSFERS = FileKind(
    "transfers",
    (
        _PERSON_ID,
        _ADMISSION_ID,
        Field("careunit", labelled=True),
        Field("intime", "timestamp"),
        Field("outtime", "timestamp"),
    ),
    unless=("stay_id",),
)

PRESCRIPTIONS = FileKind(
    "prescriptions",
    (
        _PERSON_ID,
        _ADMISSION_ID,
        Field("time", "timestamp", ("starttime",)),
        Field("code", aliases=("drug",), labelled=True),
    ),
    unless=("stay_id",),
    marks=("code",),
)
PROCEDURES = FileKind(
    "procedures",
    (
        _PERSON_ID,
        _ADMISSION_ID,
        Field("date", "date", ("chartdate",)),
        Field("code", aliases=("icd_code",), labelled=True),
        Field("icd_version", "integer"),
    ),
    marks=("date",),
)
LABORATORY_RESULTS = FileKind(
    "laboratory results",
    (
        _PERSON_ID,
        Field("item", "integer", ("itemid",)),
        Field("time", "timestamp", ("charttime",)),
        Field("store_time", "timestamp", ("storetime",), required=False),
        Field("value", "result", ("valuenum",)),
        Field("unit", aliases=("valueuom",), required=False, labelled=True),
    ),
    unless=("stay_id",),
    marks=("item",),
)
LABORATORY_ITEMS = FileKind(
    "names of laboratory tests",
    (Field("item", "integer", ("itemid",)), Field("label"), Field("fluid")),
    unless=("subject_id",),
    marks=("fluid",),
)
OUTPATIENT_VALUES = FileKind(
    "outpatient measurements",
    (
        _PERSON_ID,
        Field("date", "date", ("chartdate",)),
        Field("code", aliases=("result_name",), labelled=True),
        Field("text", aliases=("result_value",)),
    ),
    marks=("code", "text"),
)
# By the name of their view.
RECORDS = {
    "prescriptions": PRESCRIPTIONS,
    "procedures_icd": PROCEDURES,
    "labevents": LABORATORY_RESULTS,
    "omr": OUTPATIENT_VALUES,
}
KINDS = (PATIENTS, ADMISSIONS, DIAGNOSES, TRANSFERS, *RECORDS.values(), LABORATORY_ITEMS)
