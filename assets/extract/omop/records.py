"""The rows of the clinical tables as diagnoses, drugs, procedures and measurements. Each coding is looked up once."""

from collections.abc import Collection
from typing import cast

import pyarrow as pa

from lifecourse.assets.codes.maps import icd9_targets, who_categories
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.extract.events.kinds import DOUBTED
from lifecourse.assets.extract.icd9 import code_by_version
from lifecourse.assets.extract.omop.kinds import CLINICAL, DEATH
from lifecourse.assets.extract.omop.vocabulary import read_vocabulary
from lifecourse.assets.files.delivery import Delivery
from lifecourse.assets.settings.sources import OmopCohort
from lifecourse.sql import literal, query

# The columns that decide what a row means.
_CODING = (
    "concept_id",
    "source_concept_id",
    "source_value",
    "type_id",
    "status_id",
    "source_status",
    "unit_concept_id",
    "source_unit",
)


def define_facts(build: Build) -> None:
    """Make the view `facts` of the rows of all clinical tables and the causes of death, with a hash of each coding."""
    build.db.execute(query("extract/omop/macros"))
    parts = []
    for kind in (*CLINICAL, DEATH):
        rows = f"({query('extract/omop/causes')})" if kind == DEATH else f"{kind.name}_file"
        coding = ", ".join(field.name for field in kind.fields if field.name in _CODING)
        origin = literal(kind.name)
        parts.append(f"SELECT *, {origin} AS origin, hash({origin}, {coding}) AS coding FROM {rows}")
    build.view("facts", query("extract/omop/facts").format(tables=" UNION ALL BY NAME ".join(parts)))


def write_records(build: Build, delivery: Delivery) -> None:
    """Needs `facts`, `visit_file` and `unobserved`."""
    cohort = cast(OmopCohort, build.cohort)
    build.db.execute(f"CREATE TABLE given AS {query('extract/omop/given')}")
    read_vocabulary(build, delivery)
    _judge_source_values(build, cohort)
    build.set(doubted=DOUBTED, mapped_systems=list(cohort.code_maps))
    build.db.execute(f"CREATE TABLE meanings AS {query('extract/omop/meanings')}")
    build.write_rows("record_codes")  # a stand-in: the names are read once the shared rules have filled it
    build.view("source_code_names", query("extract/omop/code_names"))
    _note_codings(build)

    counts = dict(build.db.execute(query("extract/omop/tally")).fetchall())
    n_diagnoses, n_records, n_added = (counts.pop(fate, 0) for fate in ("diagnosis", "record", "further ingredient"))
    n_out = n_diagnoses + n_records
    build.count("raw_diagnoses", "OMOP records", "rows", n_out + sum(counts.values()), n_out, counts, {})
    build.db.execute(f"CREATE TABLE visits AS {query('extract/omop/visits')}")
    _check_visits(build)
    build.view("given_stays", query("extract/omop/given_stays"))
    build.db.execute(f"CREATE TABLE stays AS {query('extract/stays')}")

    build.view("diagnosed", query("extract/omop/diagnosed").format(origins=_origins(build, ["diagnosis"])))
    is_in_doubt = build.value("SELECT EXISTS (FROM meanings WHERE kind = 'diagnosis' AND is_either_version)")
    build.view("visit_versions", query("extract/omop/visit_versions") + " LIMIT 0" * (not is_in_doubt))
    may_give_way = build.value("SELECT EXISTS (FROM meanings WHERE gives_way_to <> 'none')")
    build.view("final_visits", query("extract/omop/final_visits") + " LIMIT 0" * (not may_give_way))
    build.sift("raw_diagnoses", query("extract/omop/raw_diagnoses"), n_in=n_diagnoses)
    if n_records:
        origins = _origins(build, ["drug", "measurement"])
        build.sift("raw_records", query("extract/omop/raw_records").format(origins=origins), n_in=n_records + n_added)
    build.db.execute("DROP TABLE visits; DROP TABLE stays")
    code_by_version(build, query("extract/prefixed_diagnoses"), cohort.icd9)


def _origins(build: Build, kinds: Collection[str]) -> str:
    """A list for SQL of the tables that hold any of these kinds, so that the others are not scanned."""
    found = build.db.execute("SELECT DISTINCT origin FROM meanings WHERE kind IN ?", [list(kinds)]).fetchall()
    return ", ".join(literal(origin) for (origin,) in found or [("",)])


def _judge_source_values(build: Build, cohort: OmopCohort) -> None:
    """Make the table `source_codes`: the codings whose source value is an ICD code, or one of the study's system."""
    has_numbers = build.value(
        r"SELECT EXISTS (FROM given WHERE may_be_diagnosis(origin) AND is_like_icd9(source_value))"
    )
    no_codes = pa.table({"icd9": pa.array([], pa.string())})
    build.db.register("icd9_codes", icd9_targets(with_beginnings=True) if has_numbers else no_codes)
    build.db.register("who_categories", who_categories())
    build.set(source_system=cohort.source_system)
    build.db.execute(f"CREATE TABLE source_codes AS {query('extract/omop/source_codes')}")


def _note_codings(build: Build) -> None:
    shares = build.db.execute(query("extract/omop/diagnoses_by_way")).fetchall()
    if shares:
        ways = "; ".join(f"{count:,} {way}" for way, count in shares)
        build.note("diagnoses", f"The codes of diagnoses come from: {ways}.")
    if n_added := build.value("SELECT coalesce(sum(n), 0) FROM meanings WHERE is_further"):
        build.note("drugs", f"A drug has a row for each of its ingredients, which adds {n_added:,} rows.")


def _check_visits(build: Build) -> None:
    """A bill is dated at admission and coded at discharge, so without its visit it foretells the stay's outcome."""
    n_lost, n_linked = build.db.execute(query("extract/omop/lost_visits")).fetchall()[0]
    if n_lost:
        text = f"{n_lost:,} of the {n_linked:,} conditions that name a visit name one that visit_occurrence lacks"
        if n_lost > build.study.quality.allowed_unusable(n_linked):
            build.caution("people", Caution.NO_END_OF_CONTACT, f"{text}, so it is not known when they were coded.")
        else:
            build.note("diagnoses", f"{text}, and are known on their date, or at the end of a stay that covers it.")
