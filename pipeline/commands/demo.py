"""`lifecourse demo`."""

from importlib.resources import files
from pathlib import Path

from lifecourse.assets.errors import InputError
from lifecourse.commands.simulate import write_simulation

DEMO_PEOPLE = {"ukb": 20_000, "denmark": 10_000, "mimic": 3_000}


def write_demo(folder: Path) -> Path:
    """A demo that is there already is kept, with any changes made to it."""
    path, text = folder / "study.toml", (files(__package__) / "demo.toml").read_text(encoding="utf-8")
    if path.exists():
        if not path.read_bytes().startswith(text.splitlines()[0].encode()):
            raise InputError(f"{path}: this is not the demo's study file. Give the demo another folder.")
        return path
    for seed, (source, people) in enumerate(DEMO_PEOPLE.items()):
        print(f"Simulating {people:,} people as {source}", flush=True)
        write_simulation(source, folder / "extracts" / source, people, seed)
    path.write_text(text, encoding="utf-8")
    return path
