"""The study file alone: nothing here opens a connection."""

import pytest
from studies import write_study

from lifecourse.assets.comparators.outside.steps import outside_comparators
from lifecourse.assets.errors import InputError
from lifecourse.assets.study import load_study

COHORTS = {name: {"source": "ukb", "path": name} for name in ("a", "b")}


def declared(folder, cohort="a", **comparators):
    study = load_study(write_study(folder, COHORTS, comparators=comparators))
    return [comparator.name for comparator in outside_comparators(study, cohort, "2020-06-30")]


def asking(**settings):
    return {"language_models": {"llama": {"model": "llama3.1:8b", **settings}}}


def test_all_are_off_by_default(tmp_path):
    assert declared(tmp_path) == []


def test_each_runs_for_its_own_cohorts(tmp_path):
    chosen = {**asking(cohorts="b"), "autoprognosis": {"python": "p"}}
    chosen["predictions"] = {"mine": {"path": "p.csv", "cohort": "a"}}
    assert declared(tmp_path, "a", **chosen) == ["mine", "autoprognosis"]
    assert declared(tmp_path, "b", **chosen) == ["llama", "autoprognosis"]


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.2", "[::1]:11434"])
def test_loopback_needs_no_permission(tmp_path, host):
    assert declared(tmp_path, **asking(url=f"http://{host}/v1")) == ["llama"]


@pytest.mark.parametrize(
    "settings",
    [
        *({"url": f"https://{host}/v1"} for host in ("llm.invalid", "192.0.2.1", "127.0.0.1.invalid", "[2001:db8::1]")),
        {"model": "gpt-oss:120b-cloud"},
    ],
)
def test_anything_else_does(tmp_path, settings):
    with pytest.raises(InputError, match="allow_remote"):
        declared(tmp_path, **asking(**settings))
    assert declared(tmp_path, **asking(**settings, allow_remote=True)) == ["llama"]


@pytest.mark.parametrize(
    ("comparators", "message"),
    [
        (asking(url="http://localhost:secret@llm.invalid/v1"), "no password"),
        (asking(url="localhost:11434"), "give an address"),
        (asking(api_key_variable="sk-secret"), "give the name"),
        (asking(api_key="secret"), "api_key_variable"),
        (asking(outcomes=["gout"]), "no compared outcome"),
        (asking(cohorts=["z"]), "no cohort"),
        ({"predictions": {"mine": {"path": "p.csv"}}}, "say whose"),
        ({"predictions": {"Mine": {"path": "p.csv"}}}, "small letters"),
        *(({"predictions": {name: {"path": "p"}}}, "another model") for name in ("qrisk3", "boosting", "delphi_2m")),
        ({**asking(), "predictions": {"llama": {"path": "p.csv"}}}, "another model"),
        ({"autoprognosis": {"python": "p", "covariates": ["shoe_size"]}}, "no covariate"),
    ],
)
def test_mistakes_are_named(tmp_path, comparators, message):
    with pytest.raises(InputError, match=message) as error:
        declared(tmp_path, **comparators)
    assert "secret" not in str(error.value)
