"""`lifecourse init`."""

from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

from lifecourse.assets.errors import InputError


def write_template(folder: Path) -> Path:
    return _write(folder, files(__package__) / "template.toml")


def write_recipe(folder: Path, name: str) -> Path:
    """A study of the source `sql`, with its queries beside it."""
    recipes = {recipe.name: recipe for recipe in (files(__package__) / "recipes").iterdir() if recipe.is_dir()}
    recipe = recipes.get(name.strip().lower().replace("_", "-"))
    if not recipe:
        raise InputError(f"--recipe {name}: there is no such recipe. Choose from {', '.join(sorted(recipes))}.")
    return _write(folder, recipe / "study.toml", recipe / "people.sql", recipe / "events.sql")


def _write(folder: Path, study: Traversable, *queries: Traversable) -> Path:
    path = folder if folder.suffix == ".toml" else folder / "study.toml"
    copies = {path: study, **{path.with_name(query.name): query for query in queries}}
    for copy in copies:
        if copy.exists():
            what = "study file" if copy == path else "query"
            raise InputError(f"{copy}: there is a {what} already. Move it, or give another folder.")
    path.parent.mkdir(parents=True, exist_ok=True)
    for copy, original in copies.items():
        copy.write_text(original.read_text(encoding="utf-8"), encoding="utf-8")
    return path
