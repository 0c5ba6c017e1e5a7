"""The ways to begin: a study file to fill in, a simulated extract, or the whole demo."""

from importlib.resources import files
from pathlib import Path

from lifecourse.assets.errors import InputError
from lifecourse.simulator import simulate

DEMO_PEOPLE = {"ukb": 20_000, "denmark": 10_000, "mimic": 3_000}


def write_template(folder: Path) -> Path:
    path = folder if folder.suffix == ".toml" else folder / "study.toml"
    if path.exists():
        raise InputError(f"{path}: there is a study file already. Move it, or give another folder.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(_packaged("template.toml"), encoding="utf-8")
    return path


def write_simulation(source: str, folder: Path, people: int, seed: int, layout: str | None = None) -> None:
    try:
        simulate(source, folder, people, seed, layout)
    except ValueError as error:
        raise InputError(str(error)) from None


def write_demo(folder: Path) -> Path:
    """A demo that is there already is kept, with any changes made to it."""
    path, text = folder / "study.toml", _packaged("demo.toml")
    if path.exists():
        if not path.read_bytes().startswith(text.splitlines()[0].encode()):
            raise InputError(f"{path}: this is not the demo's study file. Give the demo another folder.")
        return path
    for seed, (source, people) in enumerate(DEMO_PEOPLE.items()):
        print(f"Simulating {people:,} people as {source}", flush=True)
        write_simulation(source, folder / "extracts" / source, people, seed)
    path.write_text(text, encoding="utf-8")
    return path


def _packaged(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")
