"""What every run does before it builds anything."""

from contextlib import suppress
from functools import partial

from filelock import Timeout

from lifecourse.assets.errors import without_values
from lifecourse.assets.store.layout import Store, remove_folder
from lifecourse.assets.store.warehouse import refresh_warehouse
from lifecourse.assets.store.withdrawals import apply_withdrawals
from lifecourse.assets.study import Study


def tidy_store(study: Study) -> None:
    """Clear what killed runs left, take out people who have withdrawn, and repair the warehouse."""
    chores = {
        "clearing staging": partial(_clear_staging, Store(study.output)),
        **{f"withdrawals of {cohort}": partial(apply_withdrawals, study, cohort) for cohort in study.cohorts},
        "warehouse.duckdb": partial(refresh_warehouse, study),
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


def _clear_staging(store: Store) -> None:
    for folder in store.staging.glob("*"):
        with suppress(Timeout), store.lock(folder.name).acquire(timeout=0):
            remove_folder(folder)
