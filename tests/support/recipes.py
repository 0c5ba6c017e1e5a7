"""The recipes of `lifecourse init`, as cohorts of a test's own study."""

from importlib.resources import files
from pathlib import Path


def nafld_cohort(shared_data, **settings):
    recipe = Path(str(files("lifecourse.commands"))) / "recipes/nafld"
    queries = {name: recipe / f"{name}.sql" for name in ("people", "events")}
    return {"source": "sql", "path": shared_data / "nafld", "calendar": False, **queries, **settings}
