from functools import cache

import pytest

from lifecourse.simulator import simulate


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """The folder of a simulation, made once for each set of arguments."""

    @cache
    def folder(source, people, layout=None, **options):
        path = tmp_path_factory.mktemp(source)
        simulate(source, path, people, 7, layout, **options)
        return path

    return folder
