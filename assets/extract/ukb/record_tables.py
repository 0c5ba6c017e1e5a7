"""UK Biobank's record tables: deaths, hospital episodes and GP records, and what their headers show to be missing."""

from collections.abc import Iterator
from dataclasses import replace

from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.ukb.kinds import PERSON_ID, UkbTable
from lifecourse.assets.files.delivery import Delivery
from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.kinds import Field, FieldType, FileKind
from lifecourse.assets.settings.sources import Origin, UkbCohort


def _table(name: str, table: str, *fields: Field, marks: tuple[str, ...] = (), others: str = "") -> FileKind:
    """`dx extract_dataset` puts the table's name before that of each column."""

    def spelt(columns: tuple[str, ...]) -> tuple[str, ...]:
        return (*columns, *(f"{table}.{column}" for column in columns))

    named = tuple(replace(field, aliases=spelt(field.aliases)) for field in (PERSON_ID, *fields))
    return UkbTable(name, named, marks=marks, other_columns=spelt(tuple(others.split())), usual_date_order="day-first")


def _needed(name: str, kind: FieldType, *columns: str) -> Field:
    return Field(name, kind, columns)


def _optional(name: str, kind: FieldType, *columns: str) -> Field:
    return Field(name, kind, columns, required=False)


_EPISODE = _needed("episode", "key", "ins_index", "Instance index")
_ADMISSION = ("admidate", "Date of admission to hospital")
_READ2 = _needed("read2", "text", "read_2", "Read v2 code")
_PROVIDERS = ("england (vision)", "scotland", "england (tpp)", "wales")
_PROVIDER = Field(
    "provider",
    "level",
    ("data_provider",),
    levels=tuple((text, name) for code, name in enumerate(_PROVIDERS, 1) for text in (str(code), name)),
    remedy="It must hold UK Biobank's codes, 1 to 4.",
)

DEATHS = _table("deaths", "death", _needed("text", "text", "date_of_death", "Date of death"))
CAUSES = _table(
    "causes of death",
    "death_cause",
    _needed("text", "codes", "cause_icd10", "Cause of death - ICD-10"),
    _optional("level", "text", "level", "Classification of cause of death"),
)
EPISODES = _table(
    "hospital episodes (hesin)",
    "hesin",
    _EPISODE,
    _needed("start_date", "date", "epistart", "Episode start date", *_ADMISSION),
    _optional("admission_date", "date", *_ADMISSION),
    replace(_optional("end_date", "date", "epiend", "Episode end date"), if_partial="last"),
    replace(_optional("discharge_date", "date", "disdate", "Date of discharge from hospital"), if_partial="last"),
    marks=("start_date", "end_date", "discharge_date"),
    others="epistat",
)
HOSPITAL_DIAGNOSES = _table(
    "hospital diagnoses (hesin_diag)",
    "hesin_diag",
    _EPISODE,
    _needed("icd10", "text", "diag_icd10", "Diagnoses - ICD10"),
    _optional("icd9", "text", "diag_icd9", "Diagnoses - ICD9"),
    replace(_optional("level", "text", "level", "Classification of diagnosis"), is_descriptive=True),
    marks=("icd10", "icd9"),
    others="diag_icd9_nb diag_icd10_nb",
)
OPERATIONS = _table(
    "operations (hesin_oper)",
    "hesin_oper",
    _EPISODE,
    _needed("opcs4", "text", "oper4", "Operative procedures - OPCS4"),
    _optional("opcs3", "text", "oper3", "Operative procedures - OPCS3"),
    _optional("date", "date", "opdate", "Date of operation"),
    marks=("opcs4", "opcs3", "date"),
    others="oper3_nb oper4_nb",
)
GP_EVENTS = _table(
    "GP records (gp_clinical)",
    "gp_clinical",
    _PROVIDER,
    _needed("date", "date", "event_dt", "Date clinical code was entered"),
    _READ2,
    _needed("ctv3", "text", "read_3", "CTV3 (Read v3) code"),
    _optional("value1", "text", "value1"),
    _optional("value2", "text", "value2"),
    others="value3",
)
GP_PRESCRIPTIONS = _table(
    "GP prescriptions (gp_scripts)",
    "gp_scripts",
    replace(_PROVIDER, required=False),
    _needed("date", "date", "issue_date", "Date prescription was issued"),
    _READ2,
    _needed("bnf", "text", "bnf_code"),
    _optional("dmd", "text", "dmd_code", "dm+d code"),
)
GP_REGISTRATIONS = _table(
    "GP registrations",
    "gp_registrations",
    _PROVIDER,
    _needed("start_date", "date", "reg_date"),
    _needed("end_date", "date", "deduct_date"),
)
CARE_TABLES = (EPISODES, HOSPITAL_DIAGNOSES, OPERATIONS, GP_EVENTS, GP_PRESCRIPTIONS, GP_REGISTRATIONS)
OF_DIAGNOSES: dict[Origin, FileKind] = {"hospital": HOSPITAL_DIAGNOSES, "gp": GP_EVENTS}


def as_delivered(found: Found) -> Found:
    """The portal's files of tabs quote nothing, and a drug's name may have a quote for inches."""
    return replace(found, header=replace(found.header, has_quotes=found.header.separator != "\t"))


def hospital_diagnoses(cohort: UkbCohort, delivery: Delivery) -> list[Found]:
    return delivery.of(HOSPITAL_DIAGNOSES) if "hospital" in cohort.diagnoses else []


def review_tables(cohort: UkbCohort, delivery: Delivery) -> Iterator[str]:
    yield from _review_hospital(cohort, delivery)
    events, has_registrations = delivery.of(GP_EVENTS), bool(delivery.of(GP_REGISTRATIONS))
    if "gp" in cohort.diagnoses:
        delivery.need(GP_EVENTS)
        delivery.need(GP_REGISTRATIONS)
        yield 'With "gp" among the diagnoses, people are followed for diseases only while registered with a GP.'
    elif events:
        yield (
            "GP records give measurements and operations. Their diagnoses are in the first occurrences; to read them "
            'as Read codes, for the people and years that GP records cover, add "gp" to diagnoses.'
        )
    if delivery.of(GP_EVENTS, GP_PRESCRIPTIONS) and not has_registrations:
        yield "There are no GP registrations, so each GP record is taken as known on its own date."
    for found in events:
        if not (found.has("value1") and found.has("value2")):
            yield f"{found.file.name} lacks value1 or value2, so some or all of its measurements are lost."


def _review_hospital(cohort: UkbCohort, delivery: Delivery) -> Iterator[str]:
    diagnoses, episodes = hospital_diagnoses(cohort, delivery), delivery.of(EPISODES)
    if (undated := [*diagnoses, *delivery.of(OPERATIONS)]) and not episodes:
        raise InputError(
            f"{undated[0].file}: there is no table hesin, with the columns eid, ins_index, epistart and epiend, to "
            f"date its rows. Export it too, or list this file under the setting ignore.{delivery.passed_over()}"
        )
    for found in episodes if undated else ():
        if not (found.has("end_date") or found.has("discharge_date")):
            yield Caution.NO_END_OF_CONTACT.saying(
                f"{found.file.name}: no end of episode. Models need it, to read no diagnosis or operation before it "
                "was coded: export epiend and disdate too."
            )
    for found in diagnoses:
        if not found.has("icd9"):
            yield f"{found.file.name} has no column diag_icd9, so Scotland's diagnoses before 1996 are not in it."
    if delivery.of(HOSPITAL_DIAGNOSES) and not diagnoses:
        yield 'The table hesin_diag is not read. To read it, add "hospital" to diagnoses.'
