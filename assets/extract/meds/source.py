"""A data set in MEDS: its records, births, deaths, sexes and splits, and what our own export adds to them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import pyarrow as pa

from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.icd9 import code_by_version
from lifecourse.assets.extract.load import load
from lifecourse.assets.extract.meds.record_codes import records_of
from lifecourse.assets.extract.source import Source
from lifecourse.assets.files.delivery import Delivery
from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.kinds import Field, FileKind
from lifecourse.assets.files.scan import Scan
from lifecourse.assets.settings.sources import MedsCohort
from lifecourse.expectations.extract import UNUSABLE_ICD9
from lifecourse.expectations.suite import Measure
from lifecourse.sql import literal, path_literal, query

_SUBJECT = Field("subject_id", "id", ("subject_id", "patient_id"))  # the second up to MEDS 0.2
_STAY_IDS = ("hadm_id", "visit_id", "visit_occurrence_id", "encounter_id")

SHARD = FileKind(
    "MEDS events",
    (
        _SUBJECT,
        Field("time", "timestamp"),
        Field("code"),
        *(
            Field(name, required=False)
            for name in ("text_value", "diagnosis_source", "diagnosis_is_main", "icd_version")
        ),
        *(Field(name, required=False, is_descriptive=True) for name in ("numeric_value", "exact_value", "unit")),
        *(Field(name, "timestamp", required=False) for name in ("diagnosis_time", "record_time")),
        Field("stay_id", aliases=_STAY_IDS, required=False, is_descriptive=True),
    ),
    may_be_empty=True,
)
SPLITS = FileKind("MEDS splits", (_SUBJECT, Field("split")), unless=("code",), may_be_empty=True)
CODES = FileKind("MEDS codes", (Field("code"), Field("parent_codes")), unless=("time",), may_be_empty=True)

_RECORDS = pa.schema(
    [(name, pa.string()) for name in ("meds_code", "kind", "system", "code", "unit")]
    + [("part", pa.int32()), ("needs_value", pa.bool_())]
)
_PARTS = ("facts", "record_events", "shard_stays")
_UNKNOWN_SYSTEM = "a diagnosis in no known coding system"
_USUAL_SPLITS = ("train", "tuning", "held_out")
_FOLLOWED = {
    "after-events": "from their first event, for a year after each",
    "between-events": "from their first event to their last",
    "from-birth": "from birth to death or the end of follow-up",
}


def _shards(delivery: Delivery) -> list[Found]:
    """Pipelines leave their earlier stages beside data/, with the same columns."""
    shards = delivery.need(SHARD)
    depth = {f.file.name: f.file.plain_name.parts.index("data") for f in shards if "data" in f.file.plain_name.parts}
    return [found for found in shards if not depth or depth.get(found.file.name) == min(depth.values())]


def _review(cohort: MedsCohort, delivery: Delivery) -> list[str]:
    shards = _shards(delivery)
    for found in shards:
        if found.file.format != "parquet":
            raise InputError(
                f"{found.file}: MEDS events are Parquet files. Convert it, or list it under the setting ignore."
            )
    remarks = [] if delivery.of(SPLITS) else ["There is no subject_splits.parquet, so people are split by their ids."]
    if beside := len(delivery.of(SHARD)) - len(shards):
        remarks.append(f"{beside:,} files of events lie outside data/, and are not read.")
    return remarks


def _read(build: Build, delivery: Delivery) -> None:
    cohort = cast(MedsCohort, build.cohort)
    build.db.execute(query("extract/meds/codes"))
    build.set(prefixes=list(cohort.icd10_prefixes))
    _read_parents(build, delivery.of(CODES))
    n_events = _read_shards(build, _shards(delivery))
    _read_splits(build, cohort, delivery.of(SPLITS))

    follow_up = cohort.follow_up or ("from-birth" if cohort.follow_up_end else "after-events")
    build.set(follow_up=follow_up, follow_up_end=cohort.follow_up_end, id_digits=cohort.id_digits or 0)
    build.db.execute(f"CREATE TABLE subjects AS {query('extract/meds/subjects')}")
    build.db.execute("INSERT INTO people_in_doubt SELECT person_id FROM subjects WHERE has_died AND death_date IS NULL")
    build.view("contacts", query("extract/meds/contacts"))
    build.view("lapses", query("extract/lapses"))
    build.view("given_stays", query("extract/meds/given_stays"))
    build.db.execute(f"CREATE TABLE stays AS {query('extract/stays')}")
    _review_content(build, cohort, follow_up)
    build.sift("raw_people", query("extract/meds/raw_people"), n_in=build.rows("subjects"), unit="people")
    build.sift("raw_diagnoses", query("extract/meds/raw_diagnoses"), n_in=_count_others(build, n_events))
    if n_records := build.rows("record_events"):
        build.sift("raw_records", query("extract/meds/raw_records"), n_in=n_records)
    code_by_version(build, query("extract/prefixed_diagnoses"), cohort.icd9)


def _read_parents(build: Build, files: Sequence[Found]) -> None:
    def insert(found: Found, file: Scan) -> None:
        code, parents = found.columns
        if file.types[parents] == "VARCHAR[]":
            build.db.execute(f"INSERT INTO parents SELECT c{code}, unnest(c{parents}) FROM {file.relation}")

    build.db.execute("CREATE TABLE parents (code VARCHAR, parent VARCHAR)")
    for found in files:
        build.reader.scan(found, partial(insert, found))


def _read_shards(build: Build, shards: Sequence[Found]) -> int:
    """Each shard is cut down as it is read, to files of `record_events`, of all other `facts` and of `shard_stays`."""
    total = 0
    for number, found in enumerate(shards):
        build.progress(f"reading {found.file.name}")
        total += build.reader.scan(found, partial(_reduce_shard, build, found, number))
        for table in ("raw_people", "raw_diagnoses", "raw_records"):
            build.accounts[table].origins.append(str(found.file))
    for view in _PARTS:
        paths = ", ".join(path_literal(build.scratch / f"{view}-{number}.parquet") for number in range(len(shards)))
        build.view(view, f"FROM read_parquet([{paths}], hive_partitioning = false)")
    return total


def _reduce_shard(build: Build, found: Found, number: int, file: Scan) -> int:
    places = {field.name: place for place, field in found.columns.items()}
    for name, wanted in (("subject_id", "INT"), ("time", "TIMESTAMP"), ("code", "VARCHAR")):
        kind = file.types[places[name]]
        is_empty = not build.value(f"SELECT EXISTS (FROM {file.relation} WHERE c{places[name]} IS NOT NULL)")
        if not (wanted in kind or (name, kind) in (("time", "DATE"), ("subject_id", "VARCHAR")) or is_empty):
            raise InputError(f"{found.file}: its column {name} is {kind}, against the MEDS schema. Export it again.")
    columns = []
    for field in SHARD.fields:
        cell = f"c{places[field.name]}" if field.name in places else "NULL"
        if field.type == "timestamp" and field.name in places:
            place = places[field.name]
            is_utc = f"{file.is_utc.get(place, 'NULL')}::BOOLEAN"
            cell = build.reader.local_day(found, field.name, file.relation, f"{cell}::TIMESTAMP", is_utc)
        columns.append(f"{cell}::{'DATE' if field.type == 'timestamp' else 'VARCHAR'} AS {field.name}")
    build.view("shard", f"SELECT {', '.join(columns)} FROM {file.relation}")
    build.db.execute("CREATE OR REPLACE TABLE shard_codes AS SELECT DISTINCT code FROM shard")
    build.db.execute(f"CREATE OR REPLACE TABLE meanings AS {query('extract/meds/meanings')}")
    others = build.db.execute(query("extract/meds/other_codes")).fetchall()
    known = [{"meds_code": code, **each._asdict()} for code, parent in others for each in records_of(code, parent)]
    build.db.register("shard_records", pa.Table.from_pylist(known, _RECORDS))
    for view in _PARTS:
        rows = query(f"extract/meds/{view}")
        build.db.execute(f"COPY ({rows}) TO {literal(build.scratch / f'{view}-{number}.parquet')} (FORMAT parquet)")
    return build.rows("shard")


def _read_splits(build: Build, cohort: MedsCohort, files: Sequence[Found]) -> None:
    load(build, "splits_file", files, SPLITS.fields, "raw_people")
    names = {name for (name,) in build.db.execute("SELECT DISTINCT lower(split) FROM splits_file").fetchall() if name}
    held_out = [name.strip().lower() for name in cohort.held_out]
    if set(held_out) - names if held_out else names - set(_USUAL_SPLITS):
        raise InputError(
            f"{files[0].file if files else cohort.path}: its splits are not named "
            f"{'as the setting held_out says' if held_out else 'train, tuning and held_out'}. "
            "List the ones to validate on in the setting held_out; all others train."
        )
    build.set(held_out=held_out or ["held_out"])
    twice = "SELECT count(*) FROM (SELECT subject_id FROM splits_file GROUP BY ALL HAVING min(split) <> max(split))"
    remedy = "A model would be validated on people that it was trained on. Mend subject_splits.parquet."
    build.expect("raw_people", Measure("subjects in several splits", build.value(twice), remedy=remedy))


def _review_content(build: Build, cohort: MedsCohort, follow_up: str) -> None:
    people, born, sexed, undated, unsplit = build.db.execute(query("extract/meds/gaps")).fetchall()[0]
    if not people:
        raise InputError(f"{cohort.path}: its files of events have no rows. Export them again.")
    if not born or not sexed:
        needed = "sex, such as GENDER//F or SEX//MALE" if born else "birth, which is MEDS_BIRTH with a time"
        raise InputError(f"{cohort.path}: no subject has an event for their {needed}. Add those events.")
    if not build.value("SELECT count(*) FROM facts WHERE kind IN ('icd10', 'icd9', 'other_system')"):
        raise InputError(
            f"{cohort.path}: no code is known as a diagnosis, as DIAGNOSIS//ICD//10//I219 or ICD10CM/I21.9 would be. "
            'Give what stands before the ICD-10 codes in the setting icd10_prefixes, such as "DX//", or "" for nothing.'
        )
    if undated:
        text = f"MEDS has no dates of follow-up, so people are followed {_FOLLOWED[follow_up]}."
        build.caution("people", Caution.FOLLOW_UP_ASSUMED, f"{text} The setting follow_up has other rules.")
    if 0 < unsplit < people:
        build.note("people", f"{unsplit:,} subjects are in none of the given splits, and are split by their ids.")


def _count_others(build: Build, n_events: int) -> int:
    """Count the events that are no diagnosis. Return the rows that raw_diagnoses gets, one for each code."""
    n_diagnoses, n_codes, n_unknown, n_personal, n_other = build.db.execute(query("extract/meds/tally")).fetchall()[0]
    n_records = build.value("SELECT count(*) FROM record_events WHERE part = 1")
    dropped = {
        "a fact about the person": n_personal,
        "a drug, procedure or measurement, read as such": n_records,
        "another kind of event": n_other - n_records,
        _UNKNOWN_SYSTEM: n_unknown,
    }
    remedy = "Name their prefix in icd10_prefixes if they are ICD-10, or give each an ICD parent in codes.parquet."
    dropped = {reason: count for reason, count in dropped.items() if count}
    build.count("raw_diagnoses", "MEDS events", "rows", n_events, n_diagnoses, dropped, {_UNKNOWN_SYSTEM: remedy})
    return int(n_codes)


def _sampled(delivery: Delivery) -> list[Found]:
    """MEDS allows any further columns."""
    return [replace(found, similar=()) for found in _shards(delivery)]


SOURCE = Source(
    lambda cohort: (SHARD, SPLITS, CODES),
    _review,
    _read,
    unusable=UNUSABLE_ICD9,
    sampled=_sampled,
    record_date="CASE WHEN NOT regexp_matches(code, '(?i)birth|sex|gender|race|184099003|3950001') THEN time::DATE END",
)
