"""The tables of the CDM that are read, by their columns, and those that are not."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from lifecourse.assets.errors import InputError
from lifecourse.assets.files.delivery import NOT_NEEDED, UNKNOWN_COLUMNS, Delivery, survey
from lifecourse.assets.files.headers import Found, recognise
from lifecourse.assets.files.kinds import Field, FieldType, FileKind, ReadOptions
from lifecourse.assets.files.table_file import TableFile
from lifecourse.assets.settings.sources import OmopCohort

_PERSON_ID = Field("person_id", "id")
_NOT_READ = (
    *("visit_detail", "device_exposure", "note", "note_nlp", "specimen", "fact_relationship", "location", "provider"),
    *("payer_plan_period", "cost", "drug_era", "dose_era", "condition_era", "episode", "episode_event", "cdm_source"),
    *("concept_class", "concept_synonym", "source_to_concept_map", "drug_strength", "cohort_definition"),
    *("attribute_definition", "cohort_attribute", "relationship", "domain"),
)
# A folder of one of these names may hold tables that are read.
_NOT_READ_AS_FILES = ("vocabulary", "cohort", "metadata")


def _optional(name: str, column: str, kind: FieldType = "text") -> Field:
    return Field(name, kind, (column,), required=False)


def _verbatim(name: str, column: str) -> Field:
    return replace(_optional(name, column), is_verbatim=True)


def _day(name: str, column: str, *, bounds_follow_up: bool = False) -> Field:
    return Field(name, "date", (column, f"{column}time"), bounds_follow_up=bounds_follow_up)


def _coding(prefix: str, *, is_required: bool = True) -> tuple[Field, ...]:
    """These stay text, and each distinct one is tidied and looked up once."""
    return (
        replace(_verbatim("concept_id", f"{prefix}_concept_id"), required=is_required),
        _verbatim("source_concept_id", f"{prefix}_source_concept_id"),
        _verbatim("source_value", f"{prefix}_source_value"),
    )


_VISIT_ID = _verbatim("visit_id", "visit_occurrence_id")
_CARE_SITE_ID = _optional("care_site_id", "care_site_id", "key")
_RESULT = (
    _optional("value", "value_as_number", "result"),
    _verbatim("source_result", "value_source_value"),
    _verbatim("result_concept_id", "value_as_concept_id"),
    _verbatim("unit_concept_id", "unit_concept_id"),
    _verbatim("source_unit", "unit_source_value"),
)

PERSON = FileKind(
    "person",
    (
        _PERSON_ID,
        Field("gender_concept_id"),
        _optional("source_gender", "gender_source_value"),
        Field("year_of_birth", "integer"),
        *(Field(name, "integer", required=False) for name in ("month_of_birth", "day_of_birth")),
        Field("birth_datetime", "date", required=False, if_partial="birth"),
        _CARE_SITE_ID,
    ),
    unless=("provider_name", "specialty_concept_id"),
)
PERIOD = FileKind(
    "observation_period",
    (
        _PERSON_ID,
        _day("records_start_date", "observation_period_start_date", bounds_follow_up=True),
        _day("exit_date", "observation_period_end_date", bounds_follow_up=True),
    ),
    may_be_empty=True,
)
DEATH = FileKind(
    "death",
    (_PERSON_ID, _day("death_date", "death_date", bounds_follow_up=True), *_coding("cause", is_required=False)),
    unless=("year_of_birth",),
    may_be_empty=True,
)
VISIT = FileKind(
    "visit_occurrence",
    (
        replace(_VISIT_ID, required=True),
        _PERSON_ID,
        _day("date", "visit_start_date"),
        replace(_day("end_date", "visit_end_date"), if_partial="last"),
        _verbatim("concept_id", "visit_concept_id"),
        _CARE_SITE_ID,
    ),
    may_be_empty=True,
)
CARE_SITE = FileKind("care_site", (replace(_CARE_SITE_ID, required=True), Field("care_site_name")), may_be_empty=True)
CONDITION = FileKind(
    "condition_occurrence",
    (
        _PERSON_ID,
        _day("date", "condition_start_date"),
        *_coding("condition"),
        _verbatim("type_id", "condition_type_concept_id"),
        _verbatim("status_id", "condition_status_concept_id"),
        _verbatim("source_status", "condition_status_source_value"),
        _VISIT_ID,
    ),
    unless=("condition_era_id",),
    beside=_NOT_READ,
)
DRUG = FileKind(
    "drug_exposure",
    (_PERSON_ID, _day("date", "drug_exposure_start_date"), *_coding("drug")),
    unless=("drug_era_id", "dose_era_id"),
    may_be_empty=True,
)
PROCEDURE = FileKind(
    "procedure_occurrence",
    (_PERSON_ID, _day("date", "procedure_date"), *_coding("procedure"), _VISIT_ID),
    may_be_empty=True,
)
MEASUREMENT = FileKind(
    "measurement",
    (_PERSON_ID, _day("date", "measurement_date"), *_coding("measurement"), *_RESULT, _VISIT_ID),
    may_be_empty=True,
)
OBSERVATION = FileKind(
    "observation",
    (_PERSON_ID, _day("date", "observation_date"), *_coding("observation"), *_RESULT, _VISIT_ID),
    may_be_empty=True,
)
CONCEPT = FileKind(
    "concept",
    (
        *map(Field, ("concept_id", "vocabulary_id", "concept_code")),
        *(Field(name, required=False) for name in ("concept_name", "domain_id", "concept_class_id")),
    ),
    may_be_empty=True,
)
RELATIONSHIP = FileKind(
    "concept_relationship",
    (*map(Field, ("concept_id_1", "concept_id_2", "relationship_id")), Field("invalid_reason", required=False)),
    may_be_empty=True,
)
ANCESTOR = FileKind(
    "concept_ancestor", (Field("ancestor_concept_id"), Field("descendant_concept_id")), may_be_empty=True
)

CLINICAL = (CONDITION, DRUG, PROCEDURE, MEASUREMENT, OBSERVATION)
VOCABULARY = (CONCEPT, RELATIONSHIP, ANCESTOR)
KINDS = (PERSON, PERIOD, DEATH, VISIT, CARE_SITE, *CLINICAL, *VOCABULARY)


def survey_tables(cohort: OmopCohort, skip: Collection[Path]) -> Delivery:
    delivery = survey(cohort.path, KINDS, cohort.read_options, skip, _recognise)
    ignored = dict(delivery.ignored)
    for name in (name for name, why in delivery.ignored.items() if why == UNKNOWN_COLUMNS):
        if _table_named(name, (*_NOT_READ, *_NOT_READ_AS_FILES)):
            ignored[name] = NOT_NEEDED
        elif table := _table_named(name, [kind.name for kind in KINDS]):
            fields = next(kind.fields for kind in KINDS if kind.name == table)
            raise InputError(
                f"{cohort.path / name}: it is named like the table {table}, but its header lacks some of "
                f"{', '.join(field.columns[0] for field in fields if field.required)}. "
                "Export it with its header, or list it under the setting ignore."
            )
    return replace(delivery, ignored=ignored)


def _recognise(file: TableFile, kinds: Sequence[FileKind], options: ReadOptions) -> list[Found]:
    """The CDM fixes what each column means, so a similar name is no cause for doubt."""
    found = [replace(each, similar=()) for each in recognise(file, kinds, options)]
    # Athena's files have tabs and no quoting, and names such as: 5" gauze.
    return [
        replace(each, header=replace(each.header, has_quotes=False))
        if each.kind in VOCABULARY and each.header.separator == "\t"
        else each
        for each in found
    ]


def _table_named(file: str, tables: Collection[str]) -> str | None:
    """Of `cdm_person.csv` or `person_001.csv.gz`."""
    stem = re.sub(r"[\W_\d]+$", "", TableFile(file, Path()).plain_name.stem)
    return next((table for table in tables if re.fullmatch(rf"(.*[\W_])?{table}", stem)), None)
