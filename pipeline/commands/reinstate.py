"""`lifecourse reinstate`."""

from pathlib import Path

from lifecourse.assets.engine.withdrawals import reinstate
from lifecourse.assets.errors import InputError
from lifecourse.assets.files.id_lists import read_ids
from lifecourse.assets.study import load_study


def reinstate_people(path: Path, cohort: str, ids: Path | None, everyone: bool) -> None:
    study = load_study(path)
    study.check_cohort(cohort)
    if (ids is not None) == everyone:
        raise InputError("Give either --ids FILE, with one id a line, or --all.")
    if ids and not ids.is_file():
        raise InputError(f"{ids}: there is no such file. Give one with an id on each line.")
    n_people = reinstate(study, cohort, read_ids(ids) if ids else None)
    print(f"People reinstated: {n_people:,}. The next `lifecourse run` brings them back.")
