"""The files of a model that a cohort's setting `model` names by its path."""

from pathlib import Path

from lifecourse.assets.engine.store import WITHDRAWN_MARK

_BUNDLE_FILES = ("model.json", "weights.safetensors", WITHDRAWN_MARK)


def spelt_plainly(model: str) -> str:
    return model.strip().replace("\\", "/")


def model_path(study_file: Path, model: str) -> Path:
    return (study_file.parent / Path(spelt_plainly(model)).expanduser()).resolve()


def model_files(path: Path) -> dict[str, Path]:
    folder = path if path.is_dir() else path.parent
    is_checkpoint = path.is_file() and path.name not in _BUNDLE_FILES
    names = ("labels.csv",) if is_checkpoint else (*_BUNDLE_FILES, "ckpt.pt", "labels.csv")
    files = [path, *(file for name in names for pattern in (name, f"cutoff=*/{name}") for file in folder.glob(pattern))]
    # The model's own file may be renamed without making anything stale.
    return {
        "model" if file == path else f"model/{file.relative_to(folder).as_posix()}": file
        for file in files
        if file.is_file()
    }
