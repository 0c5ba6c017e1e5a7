"""What commands do to the output folder before anything else."""

from contextlib import suppress
from functools import partial

import duckdb
from filelock import Timeout

from lifecourse.assets.engine.federations import mark_federations
from lifecourse.assets.engine.manifest import MANIFEST_NAME
from lifecourse.assets.engine.outcome_file import refresh_outcomes
from lifecourse.assets.engine.permissions import close_to_others
from lifecourse.assets.engine.store import Store, remove_folder
from lifecourse.assets.engine.warehouse import refresh_warehouse
from lifecourse.assets.engine.withdrawals import apply_withdrawals, follow_lenders_mark
from lifecourse.assets.errors import without_values
from lifecourse.assets.study import Study


def repair_store(study: Study) -> None:
    """For commands that only read. Failures are ignored, since those must work on a full or read-only disk."""
    store = Store(study.output)
    for chore in (partial(close_to_others, store), partial(_move_manifests, store), partial(refresh_warehouse, study)):
        with suppress(OSError, duckdb.IOException):
            chore()


def tidy_store(study: Study, *, with_warehouse: bool = True) -> None:
    """Clear what killed runs left, take out people who have withdrawn, and repair the warehouse."""
    chores = {
        "permissions": partial(close_to_others, Store(study.output)),
        "clearing staging": partial(_clear_staging, Store(study.output)),
        **{f"withdrawals of {cohort}": partial(apply_withdrawals, study, cohort) for cohort in study.cohorts},
        **{f"the lender of {cohort}": partial(follow_lenders_mark, study, cohort) for cohort in study.cohorts},
        "federated models": partial(mark_federations, study),
        "named outcomes": partial(refresh_outcomes, study),
        "moving manifests": partial(_move_manifests, Store(study.output)),
        **({"warehouse.duckdb": partial(refresh_warehouse, study)} if with_warehouse else {}),
    }
    faults = []
    for name, chore in chores.items():
        # One cohort's unreadable list must not hold up the withdrawals of another.
        try:
            chore()
        except Exception as error:
            faults.append(without_values(error, name))
    if faults:
        raise faults[0]


def _move_manifests(store: Store) -> None:
    """Release 0.1.0 kept a table's manifest in the table's folder."""
    for key in (key for cohort in store.stored_cohorts() for key in store.stored_keys(cohort)):
        inside = store.folder(key) / MANIFEST_NAME
        if inside.exists() and store.data(key).exists():
            with store.lock("publish"), suppress(FileNotFoundError):  # another command has moved it
                store.table_manifest_path(key).parent.mkdir(parents=True, exist_ok=True)
                inside.replace(store.table_manifest_path(key))


def _clear_staging(store: Store) -> None:
    for folder in store.staging.glob("*"):
        with suppress(Timeout), store.lock(folder.name).acquire(timeout=0):
            remove_folder(folder)
