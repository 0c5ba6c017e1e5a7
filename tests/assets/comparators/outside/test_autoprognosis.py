"""AutoPrognosis, played by a small package in a virtual environment of its own."""

import shutil
import site
import sysconfig
import venv
from datetime import date
from pathlib import Path

import dagster as dg
import numpy as np
import polars as pl
import pytest
from studies import build, events_study, manifest, random_population, table, write_study

from lifecourse.assets.comparators.outside import autoprognosis
from lifecourse.assets.errors import InputError
from lifecourse.simulator import simulate

CUTOFF, LANDMARK = date(2020, 6, 30), date(2014, 6, 30)
STAND_IN = """
import os, sys
import numpy as np

class ClassifierStudy:
    def __init__(self, dataset, target, classifiers=(), **settings):
        print("a record", dataset), print("a record", dataset, file=sys.stderr)
        if "raising" in classifiers:
            raise KeyError(" ".join(["a", "record"]))
        if "dying" in classifiers:
            os._exit(9)
        self.searched = len(dataset)

    def run(self):
        return self

    def fit(self, features, labels):
        self.seen = f"searched={self.searched} shape={features.shape} cases={labels.sum()}"
        self.seen += f" redis={os.environ.get('REDIS_PORT')}"

    def predict_proba(self, features):
        risk = (features.iloc[:, 0] + features.iloc[:, 2].fillna(0)) / 1000
        return np.column_stack([1 - risk, risk])

    def name(self):
        return self.seen
"""


def environment(folder, package=STAND_IN, with_our_packages=True):
    venv.create(folder, symlinks=sysconfig.get_platform() != "win-amd64")
    paths = sysconfig.get_paths("venv", vars={"base": folder, "platbase": folder})
    packages = Path(paths["purelib"])
    if with_our_packages:
        (packages / "ours.pth").write_text("\n".join(site.getsitepackages()))
    (packages / "autoprognosis/studies").mkdir(parents=True)
    (packages / "autoprognosis/__init__.py").touch()
    (packages / "autoprognosis/studies/classifiers.py").write_text(package)
    return Path(shutil.which("python", path=paths["scripts"]))


def study_of(folder, python, **settings):
    cohort = {"source": "ukb", "path": "extract", "follow_up_end": date(2022, 12, 31), "cutoffs": [CUTOFF]}
    chosen = {"python": python, "outcomes": ["death"], "covariates": ["bmi_kg_m2"], **settings}
    comparators = {"autoprognosis": chosen, "landmark_years": 6, "min_training_cases": 5}
    return write_study(folder, {"c": cohort}, comparators=comparators)


def notes(study, cutoff=CUTOFF):
    build(study, select=["predictions_autoprognosis"])
    return " ".join(manifest(study, f"c/predictions_autoprognosis/cutoff={cutoff}")["notes"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("autoprognosis")
    simulate("ukb", folder / "extract", 600, 1)
    return folder


def test_it_learns_from_train_and_scores_everybody(folder, tmp_path, capfd):
    study = study_of(folder, environment(tmp_path), max_search_sample_size=100)
    told = notes(study)

    people = table(study, "people").join(table(study, "splits"), on="person_id")
    fitted = people.filter(
        pl.col("split") == "train",
        pl.col("birth_date").is_between(date(1934, 7, 1), date(1964, 6, 30)),
        pl.col("exit_date") > LANDMARK,
    )
    cases = fitted.filter(pl.col("death_date") <= CUTOFF, pl.col("death_date") <= pl.col("exit_date"))
    controls = fitted.filter(pl.col("exit_date") >= CUTOFF).join(cases, on="person_id", how="anti")
    assert f"searched=100 shape=({len(cases) + len(controls)}, 3) cases={len(cases)} redis=off" in told

    scored = table(study, "windows").join(table(study, "covariates"), on="person_id")
    scored = scored.join(table(study, "predictions_autoprognosis"), on="person_id")
    assert len(scored) == len(table(study, "windows")) > 0
    expected = (scored["cutoff_age_days"] / 365.25 + scored["bmi_kg_m2"].fill_null(0)) / 1000
    np.testing.assert_allclose(scored["score"], expected)
    output = "".join(capfd.readouterr())
    assert "AutoPrognosis: searching a model for death" in output
    assert "a record" not in output


@pytest.mark.parametrize(
    ("broken", "classifier", "message"),
    [
        ({}, "raising", "KeyError, at the place below"),
        ({}, "dying", "status 9"),
        ({"package": "import not_installed"}, "any", "No module named 'not_installed'"),
        ({"with_our_packages": False}, "any", "Install dagster-pipes"),
    ],
)
def test_failures_are_told_without_values(folder, tmp_path, broken, classifier, message):
    with pytest.raises(InputError, match=message) as error:
        notes(study_of(folder, environment(tmp_path, **broken), classifiers=[classifier]))
    assert "KeyError: " not in str(error.value)
    assert "'a record'" not in str(error.value)


def test_a_missing_interpreter(folder):
    with pytest.raises(InputError, match="no such interpreter"):
        notes(study_of(folder, "nowhere/python"))


def test_too_few_cases_skip_it(folder, tmp_path):
    study = study_of(folder, environment(tmp_path, "raise SystemExit"))
    study.write_text(study.read_text().replace("min_training_cases = 5", "min_training_cases = 500"))
    assert "skipped for death" in notes(study)
    assert table(study, "predictions_autoprognosis").is_empty()


def test_a_cohort_without_covariates_skips_it(tmp_path):
    study = events_study(tmp_path, *random_population(30), comparators={"autoprognosis": {"python": "unused"}})
    assert "only UK Biobank" in notes(study, "none")


@pytest.mark.parametrize(("n_cases", "n_controls", "expected"), [(3, 50, (3, 7)), (30, 30, (5, 5)), (30, 2, (8, 2))])
def test_the_search_keeps_the_rarer_kind(n_cases, n_controls, expected):
    is_case = np.arange(n_cases + n_controls) >= n_controls
    searched = is_case[autoprognosis.search_sample(is_case, 10)]
    assert (searched.sum(), (~searched).sum()) == expected


def test_the_script_also_runs_under_dagsters_own_client(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    python = environment(tmp_path / "env")
    script = shutil.copy(Path(autoprognosis.__file__).with_name("autoprognosis_script.py"), tmp_path)
    features, flags = np.array([[60.0, 1, 20], [70, 0, 30]]), np.array([True, False])
    np.savez(tmp_path / "task.npz", train=features, asked=features, is_case=flags, searched=flags)

    @dg.op
    def launch(context):
        extras = {"folder": str(tmp_path), "tasks": {"task": "cvd"}, "search": {}}
        done = dg.PipesSubprocessClient().run(context=context, command=[str(python), script], extras=extras)
        return list(done.get_custom_messages())

    result = dg.GraphDefinition("piped", node_defs=[launch]).execute_in_process()
    assert result.output_for_node("launch") == ["searching a model for cvd", "fitting it on 2 people"]
    assert np.load(tmp_path / "task-scores.npz")["scores"].tolist() == [0.08, 0.1]
