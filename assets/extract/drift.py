"""Checking a new extract for drift from the last good one."""

from lifecourse.assets.codes.record_tokens import RECORD_TABLES
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.engine.checksums import checksum
from lifecourse.assets.engine.database import scan_parquet
from lifecourse.assets.engine.freshness import is_intact
from lifecourse.assets.engine.manifest import DRIFT, digest
from lifecourse.assets.engine.step import Key
from lifecourse.assets.engine.store import Store
from lifecourse.assets.study import Study
from lifecourse.expectations.suite import Measure
from lifecourse.sql import query

_REMEDY = (
    "This extract differs from the last good one in more than new records. "
    "Ask the data holder why; if it is right, run `lifecourse run STUDY --accept-drift`, "
    "or the job accept_drift in the UI."
)
# Registers correct a few records at each delivery, so a small cohort is allowed a few changes whatever its size.
_ALWAYS_ALLOWED = 2
# These are the user's own, like a setting. Only the recipes of release 0.1.0 name the lists of withdrawals.
_OWN_FILES = ("query (", "code_maps.", "code_names.", "icd8_map", "withdrawals (")


def accept_drift(study: Study, cohort: str, files: dict[str, str]) -> None:
    """Let the extract with these checksums through, and no other."""
    store = Store(study.output)
    store.write_text(store.state / "accepted" / cohort, digest(files))


def check_drift(build: Build) -> None:
    store, cohort = build.store, build.step.cohort or ""
    files = {name: checksum(store, path) for name, path in build.step.files().items()}
    for table in ("people", "diagnoses"):
        key = Key(cohort, table)
        old = store.manifest(key)
        if old is None:
            return
        # Other settings on the same files are the user's own doing.
        if sorted(_delivered(old.recipe.files).values()) == sorted(_delivered(files).values()):
            return
        if not is_intact(store, key, old):
            build.caution(
                "people",
                Caution.DRIFT_UNCHECKED,
                f"This extract was not checked for drift, as the last {table} was damaged or gone.",
            )
            return
        build.set(end_is_as_before=old.recipe.settings.get("follow_up_end") == digest(build.cohort.follow_up_end))
        build.view(f"old_{table}", f"FROM {scan_parquet(store.data(key))}")

    build.progress("comparing with the last good extract")
    accepted = store.state / "accepted" / cohort
    is_accepted = accepted.is_file() and accepted.read_text(encoding="utf-8") == digest(files)
    build.set(drift_share=build.study.quality.max_drift_share)
    queries = [query("extract/drift"), *(query("extract/records/drift").format(table=t) for t in _old_records(build))]
    for table, name, count, out_of, is_share in (row for each in queries for row in build.db.execute(each).fetchall()):
        share = build.study.quality.max_drift_share
        allowed = max(int(out_of * share), min(_ALWAYS_ALLOWED, out_of // 10) if share else 0) if is_share else 0
        if count > allowed and is_accepted:
            build.progress(f"accepted as drift: {name}, {count:,} of {out_of:,}")
            name, allowed = f"{name} (accepted)", count
        build.expect(table, Measure(DRIFT + name, count, allowed, out_of, _REMEDY))


def _old_records(build: Build) -> list[str]:
    """The tables of records that the last extract filled, each now a view old_TABLE. Early releases stored none."""
    tables = []
    for table in RECORD_TABLES.values():
        key = build.step.key(table)
        if (old := build.store.manifest(key)) is None or not old.rows:
            continue
        if is_intact(build.store, key, old):
            build.view(f"old_{table}", f"FROM {scan_parquet(build.store.data(key))}")
            tables.append(table)
        else:
            text = f"The {table} were not checked for drift, as the last ones were damaged or gone."
            build.caution(table, Caution.DRIFT_UNCHECKED, text)
    return tables


def _delivered(files: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in files.items() if not name.startswith(_OWN_FILES)}
