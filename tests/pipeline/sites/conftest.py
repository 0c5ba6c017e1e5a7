import shutil

import pytest


@pytest.fixture(scope="session")
def three_sites(tmp_path_factory):
    from federations import write_federation

    return write_federation(tmp_path_factory.mktemp("sites"))


@pytest.fixture
def folder(three_sites, tmp_path):
    return shutil.copytree(three_sites, tmp_path / "all")


@pytest.fixture
def federation(folder, monkeypatch):
    """Whatever still waits when the test ends is stopped. Sites skip the comparison, which has its own tests."""
    from federations import Federation

    federation = Federation(folder)
    for module in ("coordinator", "roster", "flower.uplink"):
        monkeypatch.setattr(f"lifecourse.sites.{module}.time", federation.time)
    monkeypatch.setattr("lifecourse.sites.flower.uplink._LONGEST_PAUSE_SECONDS", 0.05)
    monkeypatch.setattr("lifecourse.sites.site.write_gain", lambda *arguments: None)
    yield federation
    federation.end()
    print(*federation.said["coordinator"], sep="\n")
