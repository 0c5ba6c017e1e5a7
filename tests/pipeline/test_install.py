"""Lifecourse installed outside the checkout, running the MIMIC-IV demo with the network cut off."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from studies import table, write_study

CHECKOUT = Path(__file__).parents[2]
PACKAGES = {"pipeline": "", "assets": "assets/", "expectations": "expectations/", "models": "models/", "sql": "sql/"}
NO_NETWORK = """
import os, sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print("NETWORK USED:", event, flush=True)
        os._exit(3)

sys.addaudithook(refuse)
"""


def call(*command, cwd=None):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of its own, so that building leaves nothing in the checkout."""
    copy = tmp_path_factory.mktemp("repository")
    for name in PACKAGES:
        shutil.copytree(CHECKOUT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "constraints.txt", "Makefile", ".gitignore"):
        shutil.copy(CHECKOUT / name, copy)
    call("git", "init", "--quiet", cwd=copy)
    call("git", "add", ".", cwd=copy)
    call("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-qm", "Copy", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, repository)
    return next(folder.glob("*.whl"))


def environment_with_dependencies(folder):
    """A new environment that borrows this one's libraries, but not its editable Lifecourse."""
    call(sys.executable, "-m", "venv", "--without-pip", folder)
    site = next(folder.glob("lib/*/site-packages"))
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin" / "python"


def assert_runs_the_demo(python, folder, shared_data):
    (next(python.parents[1].glob("lib/*/site-packages")) / "sitecustomize.py").write_text(NO_NETWORK)
    study = write_study(folder, {"mimic": {"source": "mimic", "path": shared_data / "mimic-iv-demo", "icd9": "drop"}})
    for name in ("models", "assets", "sql", "pipeline", "expectations"):
        (folder / f"{name}.py").write_text("raise SystemExit('the user\\'s own module was imported')")
    assert str(python.parents[1]) in call(python, "-c", "import lifecourse.models as m; print(m.__file__)", cwd=folder)
    assert "index.html" in call(python.with_name("lifecourse"), "run", "study.toml", cwd=folder)
    assert table(study, "first_occurrences").height == 1252
    status = json.loads(call(python, "-m", "lifecourse", "status", ".", "--json", cwd=folder))
    assert {entry["state"] for entry in status["tables"]} == {"fresh"}


def test_the_wheel_holds_every_file_of_the_five_folders(repository, wheel):
    tracked = [name.partition("/") for name in call("git", "ls-files", *PACKAGES, cwd=repository).split()]
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name}
    assert packed == {f"lifecourse/{PACKAGES[folder]}{rest}" for folder, _, rest in tracked}


def installed_from(origin, folder):
    python = environment_with_dependencies(folder)
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed")
    call(python, "-m", "pip", "install", *offline, "--no-compile", origin)
    return python


def test_installed_from_the_wheel(wheel, tmp_path, shared_data):
    assert_runs_the_demo(installed_from(wheel, tmp_path / "venv"), tmp_path / "work", shared_data)


def test_installed_from_git_it_has_the_same_files_and_command(repository, wheel, tmp_path):
    python = installed_from(f"git+{repository.as_uri()}", tmp_path / "venv")
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    paths = [*filter(Path.is_file, site.glob("lifecourse/**/*")), *site.glob("lifecourse-*/entry_points.txt")]
    with zipfile.ZipFile(wheel) as packed:
        names = (name for name in packed.namelist() if ".dist-info" not in name or name.endswith("entry_points.txt"))
        expected = {name: packed.read(name) for name in names}
    assert {path.relative_to(site).as_posix(): path.read_bytes() for path in paths} == expected
    assert "study.toml" in call(python.with_name("lifecourse"), "init", cwd=tmp_path)


@pytest.mark.skipif(not os.environ.get("LIFECOURSE_TEST_WHEELHOUSE"), reason="slow: `make test-wheelhouse` runs it")
def test_installed_from_the_wheelhouse_with_no_index(repository, tmp_path, shared_data):
    call("make", "wheelhouse", cwd=repository)
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    python = tmp_path / "venv" / "bin" / "python"
    call(
        python,
        "-m",
        "pip",
        "--isolated",
        "install",
        "--no-index",
        "--find-links",
        repository / "wheelhouse",
        "lifecourse[celery,llm,postgres,sites]",
    )
    assert_runs_the_demo(python, tmp_path / "work", shared_data)
