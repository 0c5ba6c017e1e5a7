"""The steps from a cohort's diagnoses to its visits, and from those to BEHRT's examples at a cut-off."""

from functools import partial

import pyarrow as pa
from duckdb import DuckDBPyConnection

from lifecourse.assets.codes.disease_groups import Grouping, groups_of
from lifecourse.assets.codes.maps import ccs_groups, ccsr_groups
from lifecourse.assets.codes.systems import CATEGORIES
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.database import scan_parquet, write_in_parts
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.engine.store import DATA_NAME
from lifecourse.assets.study import Study
from lifecourse.expectations.behrt import BEHRT_EXAMPLES, DATED_VISITS
from lifecourse.sql import query

# Lists are built in memory, so a large cohort is taken in parts.
_ROWS_A_PART = 3_000_000


def has_behrt(study: Study, cohort: str) -> bool:
    settings = study.behrt
    if settings.cohorts is None:
        return settings.enabled and study.cohorts[cohort].trains_behrt_by_default
    return settings.enabled and cohort in settings.cohorts


def visits_steps(study: Study, cohort: str) -> list[Step]:
    """For a source without admissions. This is no part of extraction, which most studies want quick."""
    if not has_behrt(study, cohort) or study.cohorts[cohort].has_admissions:
        return []
    is_named = study.behrt.cohorts is not None
    inputs = tuple(Key(cohort, table) for table in ("people", "diagnoses", "centres"))
    body = partial(_write_visits, is_named=is_named)
    return [Step(cohort, None, "evaluation", (DATED_VISITS,), body, inputs, {"behrt.cohorts": is_named})]


def examples_step(study: Study, cohort: str, cutoff: str) -> Step:
    inputs = (Key(cohort, "visits"), Key(cohort, "centres"), Key(cohort, "splits", cutoff))
    settings = {"split.seed": study.split.seed, "groups": study.cohorts[cohort].grouping}
    return Step(cohort, cutoff, "evaluation", (BEHRT_EXAMPLES,), _write_examples, inputs, settings)


def _write_visits(build: Build, is_named: bool) -> None:
    if not is_named and not build.rows("centres"):
        build.write_rows("visits")
        return
    group_diagnoses(build.db, "icd10_blocks")
    path = build.folder("visits") / DATA_NAME
    write_in_parts(build.db, query("behrt/visits"), _parts(build.rows("diagnoses")), path)
    build.view("visits", f"FROM {scan_parquet(path)}")
    unplaced = "SELECT count(*) FROM diagnoses ANTI JOIN blocks ON token_of(least(code, mapped_from)) = category"
    if ungrouped := build.value(unplaced):
        build.note(
            "visits",
            f"{ungrouped:,} diagnoses lie in no block of WHO's ICD-10. They keep their category or code, which BEHRT "
            "does not know. Take other coding systems to ICD-10 with code_maps.",
        )


def _write_examples(build: Build) -> None:
    if not build.rows("visits"):
        build.write_rows("behrt_examples")
        return
    build.set(seed=build.study.split.seed, groups=list(groups_of(build.cohort.grouping)), cutoff=build.cutoff)
    build.view("known_visits", "FROM visits" + (" WHERE known_date <= getvariable('cutoff')" if build.cutoff else ""))
    parts = _parts(build.rows("visits"))
    build.sift("behrt_examples", query("behrt/examples"), n_in=build.rows("splits"), unit="people", parts=parts)


def group_diagnoses(db: DuckDBPyConnection, grouping: Grouping) -> None:
    """Make `blocks`, for the query of visits. The American groups go by the whole code, and WHO's by its category."""
    db.execute(f"SET VARIABLE by_whole_code = {grouping != 'icd10_blocks'}")
    if grouping == "icd10_blocks":
        db.register("blocks", _blocks())
        return
    db.register("grouper", ccs_groups() if grouping == "ccs" else ccsr_groups())
    db.execute("CREATE VIEW blocks AS SELECT code AS category, code_group AS block FROM grouper WHERE icd_version = 10")


def _blocks() -> pa.Table:
    """By range, so that a category of an older or a national edition, such as I84, finds its block too."""
    return pa.Table.from_pylist(
        [
            {"category": category, "block": block}
            for block in groups_of("icd10_blocks")
            for category in CATEGORIES[CATEGORIES.index(block[:3]) : CATEGORIES.index(block[-3:]) + 1]
        ]
    )


def _parts(rows: int) -> list[dict[str, int]]:
    parts = 1 + rows // _ROWS_A_PART
    return [{"part": part, "parts": parts} for part in range(parts)]
