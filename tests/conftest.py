import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from lifecourse.startup import tune_process

tune_process()  # as the command line does
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The public sample files, which lie beside the checkout and are not part of it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the sample files are not at ../shared/data")
    return folder


@pytest.fixture(scope="session", autouse=True)
def no_dagster_home_of_the_developer():
    for name in ("DAGSTER_HOME", "LIFECOURSE_STUDY"):
        os.environ.pop(name, None)


@pytest.fixture(scope="session")
def program():
    """Finds a program that some tests need, by any of its names."""

    def find(*names):
        path = next(filter(None, map(shutil.which, names)), None)
        if not path:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")
        return path

    return find


def pytest_collection_modifyitems(items):
    """The slowest files first and the quickest last, so that parallel workers end together."""
    models = Path(__file__).parent / "models"
    items.sort(key=lambda item: (item.path.parent.name not in ("pipeline", "docs"), item.path.is_relative_to(models)))


def pytest_make_parametrize_id(val):
    """Packed bytes hold the time of packing, and parallel workers must agree on each test's name."""
    return "bytes" if isinstance(val, bytes) else None
