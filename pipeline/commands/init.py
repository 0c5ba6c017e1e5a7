"""`lifecourse init`."""

from importlib.resources import files
from pathlib import Path

from lifecourse.assets.errors import InputError


def write_template(folder: Path) -> Path:
    path = folder if folder.suffix == ".toml" else folder / "study.toml"
    if path.exists():
        raise InputError(f"{path}: there is a study file already. Move it, or give another folder.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text((files(__package__) / "template.toml").read_text(encoding="utf-8"), encoding="utf-8")
    return path
