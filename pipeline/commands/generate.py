"""`lifecourse generate`: a synthetic cohort from a model, with no study and no data."""

from pathlib import Path

from filelock import FileLock, Timeout
from tqdm import tqdm

from lifecourse.assets.delphi.sources import open_model
from lifecourse.assets.engine.manifest import MANIFEST_NAME
from lifecourse.assets.engine.store import remove_folder
from lifecourse.assets.errors import InputError, UnexpectedError
from lifecourse.assets.generate.trajectories import limits_of
from lifecourse.assets.settings.cohort import SYNTHETIC_MARK
from lifecourse.assets.settings.sections import LARGEST_SEED, MOST_PEOPLE, OLDEST_YEARS
from lifecourse.expectations.generate import impossible_lives

_ASIDE, _LOCK = ".generating", ".generating.lock"
_STUDY = """\
# Synthetic data: these people were drawn from a model, and the dates are nominal.
output = "out"

[cohorts.synthetic]
source = "events"
path = "."
"""
_NO_PROOF = (
    "Synthetic does not mean anonymous. Before sharing, read synthetic_privacy in the study that trained the model."
)


def write_cohort(
    model_path: Path, folder: Path, people: int, seed: int, until_age: int | None, device: str
) -> list[str]:
    """Returns what to tell the user. An earlier cohort in the folder stays until the new one is complete."""
    _check_request(folder, people, seed, until_age)
    model = open_model(model_path, device)

    import torch

    from lifecourse.assets.generate.extract import EVENTS_FILE, PEOPLE_FILE, SyntheticCohort
    from lifecourse.models.generate.lives import count_faults

    cohort, aside = SyntheticCohort(model, people, seed, until_age), folder / _ASIDE
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"{folder}: another command is writing a cohort there. Wait, or give another folder."
        ) from None
    with lock, tqdm(total=people, unit=" people", delay=5) as bar:
        aside.mkdir(exist_ok=True)
        try:
            for lives in cohort.write(aside, torch.get_num_threads()):
                if faults := [fault for fault in impossible_lives(count_faults(lives).tolist()) if fault.count]:
                    raise UnexpectedError(str(faults[0]))
                bar.update(len(lives))
            # In this order a kill leaves neither unmarked files nor one cohort's people with another's events.
            (folder / PEOPLE_FILE).unlink(missing_ok=True)
            for name in (SYNTHETIC_MARK, EVENTS_FILE, PEOPLE_FILE):
                (aside / name).replace(folder / name)
        finally:
            remove_folder(aside)
    if not (study := folder / "study.toml").exists():
        study.write_text(_STUDY, encoding="utf-8")
    done = f"Generated {people:,} people. To use them: lifecourse run {study}"
    return [*cohort.notes(), *limits_of(model), _NO_PROOF, done]


def _check_request(folder: Path, people: int, seed: int, until_age: int | None) -> None:
    limits = (
        ("people", people, 1, MOST_PEOPLE),
        ("seed", seed, 0, LARGEST_SEED),
        ("until-age", until_age, 1, OLDEST_YEARS),
    )
    for flag, value, low, high in limits:
        if value is not None and not low <= value <= high:
            raise InputError(f"--{flag} must be from {low} to {high:,}, not {value:,}.")
    if folder.is_file():
        raise InputError(f"{folder}: this is a file, and a cohort is several. Give a new folder.")
    if (folder / MANIFEST_NAME).exists():
        raise InputError(f"{folder}: a study keeps this folder up to date itself. Give a new one.")
    has_files = folder.is_dir() and any(not path.name.startswith(".") for path in folder.iterdir())
    if has_files and not (folder / SYNTHETIC_MARK).is_file():
        raise InputError(f"{folder}: it has files, and holds no earlier synthetic cohort. Give a new or empty folder.")
