import shutil
from datetime import date

import polars as pl
import pytest
from commands import succeed
from studies import build, content_hashes, events_study, random_population

import lifecourse
from lifecourse.assets.engine.upkeep import tidy_store
from lifecourse.assets.plan import Plan, build_in_turn
from lifecourse.assets.study import load_study

PEOPLE, EVENTS = random_population(40)
QUICK = {"explain": {"enabled": False}, "generate": {"enabled": False}, "comparators": {"learned": []}}


def study_of(folder, steps):
    cohort = {"cutoffs": [date(2019, 1, 1)], "withdrawals": "gone.csv"}
    delphi = {"steps": steps, "sizes": [{"layers": 1, "width": 8}]}
    return events_study(folder, PEOPLE, EVENTS, cohort, delphi=delphi, **QUICK)


@pytest.fixture(scope="module")
def refreshed(tmp_path_factory):
    """A study that was built twice, with its text and its content hashes after the first time."""
    study = study_of(tmp_path_factory.mktemp("refreshed"), 2)
    study.with_name("gone.csv").write_text("7100001\n")
    build(study)
    assert not (study.parent / "out" / "_history").exists()
    text, hashes = study.read_text(), content_hashes(study.parent / "out")
    build(study_of(study.parent, 3))
    return study, text, hashes


def test_a_run_keeps_the_earlier_state_once_and_whole(refreshed):
    study, text, hashes = refreshed
    (kept,) = study.parent.glob("out/_history/*")
    found, now = content_hashes(kept), content_hashes(study.parent / "out")
    replaced = {"c/delphi/cutoff=2019-01-01", "c/training_curve/cutoff=2019-01-01", "report"}
    assert found.items() <= hashes.items() and {*replaced, "c/attrition", "c/auc/cutoff=2019-01-01"} <= found.keys()
    assert all(found[name] != now[name] for name in replaced)
    assert (kept / "study.toml").read_text() == text and (kept / "report" / "index.html").is_file()
    assert lifecourse.load_model(kept / "c" / "delphi").description["training"]["steps_run"] == 2
    assert not any("person_id" in pl.read_parquet_schema(path) for path in kept.rglob("*.parquet"))
    assert str(kept) in succeed("status", study)


def test_a_withdrawal_closes_a_kept_model(refreshed, tmp_path):
    folder = shutil.copytree(refreshed[0].parent, tmp_path / "study")
    (bundle,) = folder.glob("out/_history/*/c/delphi")
    (folder / "gone.csv").write_text("7100001\n9999999\n")
    build(folder, select=["people"])
    assert lifecourse.load_model(bundle)
    (folder / "gone.csv").write_text("7100002\n")
    build(folder, select=["people"])
    with pytest.raises(ValueError, match="withdrawn"):
        lifecourse.load_model(bundle)


def test_a_withdrawal_removes_the_lists_of_the_codes_that_people_have(refreshed, tmp_path):
    folder = shutil.copytree(refreshed[0].parent, tmp_path / "study")
    lists = [f"out/**/{name}/**/*.parquet" for name in ("record_codes", "code_names", "predictors")]
    assert [len(list(folder.glob(pattern))) for pattern in lists] == [2, 2, 2]
    (folder / "gone.csv").write_text("7100002\n")
    tidy_store(load_study(folder))
    assert not [path for pattern in lists for path in folder.glob(pattern)]


def test_a_first_report_is_not_kept_and_makes_no_second_snapshot(refreshed, tmp_path):
    folder = shutil.copytree(refreshed[0].parent, tmp_path / "study")
    with (folder / "study.toml").open("a") as file:
        file.write("[evaluation]\nages = [30, 80]\n")
    before, plan = set(folder.glob("out/_history/*")), Plan(load_study(folder))
    old = content_hashes(folder / "out")
    assert not any(r.error for r in build_in_turn(plan, [s for s in plan.steps[:-1] if not s.is_secondary]))
    assert not any(r.error for r in build_in_turn(plan, [plan.first_report()]))
    first = content_hashes(folder / "out")["report"]
    build(folder)
    (kept,) = set(folder.glob("out/_history/*")) - before
    assert content_hashes(kept).items() <= old.items() and content_hashes(kept)["report"] == old["report"] != first
