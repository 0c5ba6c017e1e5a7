"""The steps of [generate], and `lifecourse generate`."""

import json
import random
import shutil
from contextlib import closing
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import torch
from commands import fail, succeed
from delphi_models import YEAR, model_with_rates
from filelock import FileLock
from polars.testing import assert_frame_equal
from studies import build, events_study, manifest, table, write_csv, write_study

from lifecourse.assets.errors import InputError, RefusedError
from lifecourse.assets.generate.extract import SyntheticCohort
from lifecourse.assets.generate.sizes import most_trajectories, synthetic_people
from lifecourse.assets.generate.student import _read_extract
from lifecourse.assets.plan import Plan
from lifecourse.assets.study import load_study
from lifecourse.models.delphi.bundle import load_model, save_bundle
from lifecourse.models.generate import lives
from lifecourse.models.generate.privacy import Sign
from lifecourse.models.risk_sets import time_at_risk

END = date(2022, 12, 31)
TRUTH = model_with_rates([0.01, 0.015, 0.005, 0.02], {("E11", "I10"): 8, ("E11", "death"): 6})
SMALL = {"sizes": [{"layers": 1, "width": 32}]}
ONE_THREAD = {"threads": 1}
FORMAT_1_BUNDLE = Path(__file__).resolve().parents[2] / "formats/1/out/c/delphi/cutoff=2019-01-01"


def population(n):
    """From TRUTH, by another method. Entry is at 40 to 70, 15 years before the end; the cancer register ends early."""
    draw, people, events = random.Random(0), [], []

    def wait(rate):
        return timedelta(1 + int(draw.expovariate(rate / YEAR)))

    def onset(start, rate, ratio, diabetes):
        day = start + wait(rate)
        return day if day <= diabetes else max(start, diabetes) + wait(rate * ratio)

    for number in range(n):
        entry = date(2007, 1, 1) + timedelta(draw.randrange(1000))
        birth = entry - timedelta(int(draw.uniform(40, 70) * YEAR))
        diabetes = birth + wait(0.015)
        death = onset(entry, 0.02, 6, diabetes)
        person = {"person_id": str(7_100_000 + number), "sex": "FM"[number % 2], "birth_date": birth}
        person |= {"entry_date": entry, "death_date": death if death <= END else None}
        people.append(person | {"cancer_end_date": date(2019, 1, 1), "smoking": ("low", "high")[number % 3 == 0]})
        days = {"E11": diabetes, "I10": onset(birth, 0.005, 8, diabetes), "C50": birth + wait(0.01)}
        seen = {code: day for code, day in days.items() if day <= min(death, date(2019, 1, 1) if code < "D" else END)}
        events += [{"person_id": person["person_id"], "code": code, "date": day} for code, day in seen.items()]
    return people, events


def notes(study, name):
    return " ".join(manifest(study, f"c/{name}/cutoff=none")["notes"])


def extract(folder):
    return [pl.read_parquet(folder / f"{name}.parquet", glob=False) for name in ("people", "events")]


@pytest.fixture(scope="module")
def borrowed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("borrowed")
    save_bundle(TRUTH, folder / "truth")
    sections = {"generate": {"people": 300}, "run": ONE_THREAD}
    study = events_study(folder, *population(15_000), {"model": "truth"}, **sections)
    build(study, select=["generated_hits", "synthetic_cohort"])
    return study


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    sections = {"delphi": SMALL, "generate": {"seed": 5}, "evaluation": {"gap_months": [0]}, "run": ONE_THREAD}
    study = events_study(tmp_path_factory.mktemp("trained"), *population(2000), **sections)
    build(study, select=["synthetic_auc"])
    return study


def test_the_true_model_gives_the_observed_rates_and_counts_despite_late_entry_and_censoring(borrowed):
    rows = table(borrowed, "generated_rate_ratios")
    assert len(rows) == 8 and rows["n_cases"].min() > 200
    for row in rows.iter_rows(named=True):
        error = 3.5 * np.sqrt(2 / row["n_cases"])
        assert row["rate_ratio"] == pytest.approx(1, abs=error), row
        assert row["n_generated"] == pytest.approx(row["n_cases"], rel=error), row
    deaths = table(borrowed, "generated_incidence").filter(code="death")
    assert deaths["band_start_years"].min() == 40
    for _, bands in deaths.group_by("start"):
        assert bands["generated_person_years"].sum() == pytest.approx(bands["person_years"].sum(), rel=0.025)


def test_a_history_tells_more_than_age_and_sex(borrowed):
    burden = table(borrowed, "generated_burden").filter(grouping_name="had_diabetes", outcome="death", level="yes")
    assert burden.select("rate_per_year", "generated_rate_per_year").row(0) == pytest.approx((0.12, 0.12), rel=0.07)
    hits = table(borrowed, "generated_hits").group_by("model").agg(pl.col("n_cases", "n_hits").sum()).sort("model")
    assert hits["model"].to_list() == ["age_sex", "delphi"] and hits["n_cases"].n_unique() == 1
    assert hits["n_hits"][1] > hits["n_hits"][0]


def test_after_a_step_in_recording_real_and_synthetic_rates_are_compared_at_the_latest_level(tmp_path):
    """Up to 2012, I10 is recorded four times as often. The model is the true one."""
    draw, people, events, step = random.Random(0), [], [], date(2012, 12, 31)
    for number in range(3000):
        birth = date(1980, 1, 1) + timedelta(draw.randrange(3650))
        people.append({"person_id": number, "sex": "FM"[number % 2], "birth_date": birth})
        day = birth + timedelta(1 + int(draw.expovariate(0.04 / YEAR)))
        day = day if day <= step else step + (day - step) * 4
        events += [{"person_id": number, "code": "I10", "date": day}] * (day <= END)
    save_bundle(model_with_rates([0, 0, 0.01, 0]), tmp_path / "truth")
    sections = {"generate": {"people": 3000}, "quality": {"min_recording_share": 0}, "run": ONE_THREAD}
    study = events_study(tmp_path, people, events, {"model": "truth", "assume_no": ["unseen_deaths"]}, **sections)
    build(study, select=["synthetic_rate_ratios"])
    # The latest level rests on some 80 cases. Over all years the ratio would be 0.3.
    assert table(study, "synthetic_rate_ratios").filter(code="I10")["rate_ratio"].item() == pytest.approx(1, abs=0.35)


def test_a_borrowed_model_gets_a_cohort_and_no_verdict_on_privacy(borrowed):
    assert table(borrowed, "synthetic_privacy").is_empty() and "borrowed" in notes(borrowed, "synthetic_privacy")
    people, _ = extract(borrowed.parent / "out/c/synthetic_cohort/cutoff=none")
    assert len(people) == 300 and "from birth to 80" in notes(borrowed, "synthetic_cohort")
    assert (people["entry_date"] == people["birth_date"]).all() and people["smoking"].is_null().all()


def test_a_borrowed_model_gets_a_student_only_when_asked(tmp_path):
    save_bundle(TRUTH, tmp_path / "truth")
    sections = {"delphi": {**SMALL, "steps": 3}, "evaluation": {"gap_months": [0]}, "run": ONE_THREAD}

    def study_with(cohort, **generate):
        return events_study(tmp_path, *population(400), cohort, generate={"people": 1000, **generate}, **sections)

    def trainings(study):
        outputs = (output for step in Plan(load_study(study)).steps for output in step.outputs)
        return {output.table for output in outputs if getattr(output, "is_model", False)} - {"behrt"}

    assert trainings(study_with({})) == {"delphi", "synthetic_delphi"}
    assert trainings(study_with({}, retrain=False)) == {"delphi"}
    assert not trainings(study_with({"model": "truth"}))
    study = study_with({"model": "truth"}, retrain=True)
    build(study, select=["synthetic_auc"])
    described = load_model(tmp_path / "out/c/synthetic_delphi").description
    assert (described["training"]["n_people"], described["settings"]["steps"]) == (1000, 3)
    aucs = table(study, "synthetic_auc")
    assert len(aucs) and aucs["student_auc"].is_not_null().all() and "borrowed" in notes(study, "synthetic_auc")
    assert aucs.select("n_teacher_people", "n_student_people").unique().rows() == [(None, 1000)]


def test_the_default_is_quiet_and_its_student_is_near_it(trained):
    privacy = table(trained, "synthetic_privacy")
    assert {"copies", "nearer_to_training", "loss_auc", "relative_loss_auc"} <= set(privacy["measure"])
    assert not privacy["is_flagged"].any() and not notes(trained, "synthetic_privacy")
    aucs = table(trained, "synthetic_auc").filter(pl.col("code").is_in(["I10", "death"]), sex="both")
    teacher, student, baseline = aucs.select("teacher_auc", "student_auc", "age_sex_auc").mean().row(0)
    assert student == pytest.approx(teacher, abs=0.03) and student > baseline + 0.1
    described = load_model(trained.parent / "out/c/synthetic_delphi").description
    assert described["provenance"]["is_synthetic"]
    n_train = len(table(trained, "splits").filter(split="train"))
    assert described["training"]["n_people"] == n_train
    assert aucs.select("n_teacher_people", "n_student_people").unique().rows() == [(n_train, n_train)]


def test_a_model_overfitted_on_purpose_is_flagged(tmp_path):
    draw, people, events = random.Random(0), [], []
    for number in range(70):
        people.append({"person_id": number, "sex": "FM"[number % 2], "birth_date": date(1990, 1, 1)})
        for code in draw.sample(range(10, 50), 7):
            events.append({"person_id": number, "code": f"K{code}", "date": END - timedelta(draw.randrange(12_000))})
    sections = {"split": {"validation_share": 0.5}, "generate": {"people": 500}, "run": ONE_THREAD}
    study = events_study(tmp_path, people, events, delphi={**SMALL, "steps": 400}, **sections)
    build(study, select=["synthetic_auc"])
    flagged = set(table(study, "synthetic_privacy").filter("is_flagged")["measure"])
    assert {"loss_auc", "relative_loss_auc", "nearer_to_training"} <= flagged
    assert "PRIVACY FLAG" in notes(study, "synthetic_privacy")
    assert table(study, "synthetic_auc").is_empty() and "under 1,000" in notes(study, "synthetic_auc")


def test_a_copied_bundle_is_measured_against_the_people_that_trained_it(trained, tmp_path):
    cohort = {"source": "events", "path": trained.parent / "extract", "follow_up_end": END}
    model = shutil.copytree(trained.parent / "out/c/delphi", tmp_path / "model")
    study = write_study(tmp_path, {"c": {**cohort, "model": model}}, generate={"seed": 5}, run=ONE_THREAD)
    build(study, select=["synthetic_privacy"])
    assert_frame_equal(*(table(each, "synthetic_privacy") for each in (study, trained)))

    (file,) = model.glob("*/model.json")
    described = json.loads(file.read_text())
    del described["provenance"]["is_resplit"]
    file.write_text(json.dumps(described))
    build(study, select=["synthetic_privacy"])
    assert table(study, "synthetic_privacy").is_empty() and "not known to be" in notes(study, "synthetic_privacy")


def test_a_high_value_among_too_few_people_is_not_passed_over_in_silence(tmp_path, monkeypatch):
    def telling(measure, *_):
        return Sign(measure, 0, 20, 20, 0.7 if measure == "loss_auc" else 0.5, 0.5, 2.2, 0.6)

    monkeypatch.setattr("lifecourse.assets.generate.privacy.telling_by_loss", telling)
    sections = {"delphi": {**SMALL, "steps": 1}, "split": {"validation_share": 0.5}, "run": ONE_THREAD}
    study = events_study(tmp_path, *population(80), **sections)
    build(study, select=["synthetic_privacy"])
    assert not table(study, "synthetic_privacy")["is_flagged"].any()
    said = notes(study, "synthetic_privacy")
    assert "undecided" in said and "loss_auc" in said and "relative_loss_auc" not in said


def test_the_command_writes_the_studys_cohort_and_lifecourse_reads_all_of_it(trained, tmp_path):
    stored = extract(trained.parent / "out/c/synthetic_cohort/cutoff=none")
    folder = tmp_path / "drawn [1]"
    said = succeed("generate", trained.parent / "out/c/delphi", folder, "--people", len(stored[0]), "--seed", 5)
    assert "does not mean anonymous" in said
    people, events = extract(folder)
    assert people.equals(stored[0]) and events.equals(stored[1])
    assert (people["smoking"] == "high").mean() == pytest.approx(1 / 3, abs=0.05)
    assert people.filter(pl.col("death_date") <= pl.col("entry_date")).is_empty()

    study = folder / "study.toml"
    assert "events, synthetic, in" in succeed("check", study)
    build(study, until="split")
    assert table(study, "attrition")["count"].sum() == 0 and len(table(study, "first_occurrences")) == len(events)
    given = people.drop("washout_end_date")
    assert_frame_equal(table(study, "people").select(given.columns).sort("person_id"), given)
    assert not manifest(study, "synthetic/people")["notes"]


def test_the_student_reads_each_synthetic_persons_wash_out(tmp_path):
    enrolment = {"entry_years": [50], "unrecorded_share": [1], "followed_years": [5], "washout_days": [90]}
    model = replace(TRUTH, description={"provenance": {"enrolment": enrolment}})
    (drawn,) = SyntheticCohort(model, 50, 0).write(tmp_path, 1)
    read = _read_extract(SimpleNamespace(scratch=tmp_path, threads=1, memory_gb=1), tmp_path)
    assert (read.washout_end_age_days - read.records_start_age_days == 90).all()
    for ours, theirs in zip(time_at_risk(read), time_at_risk(drawn), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_threads_change_nothing_and_a_seed_does(tmp_path, monkeypatch):
    monkeypatch.setitem(lives.BATCH_PEOPLE, "cpu", 512)

    def drawn(name, seed, threads):
        (tmp_path / name).mkdir()
        assert sum(map(len, SyntheticCohort(TRUTH, 2100, seed, 30).write(tmp_path / name, threads))) == 2100
        return (tmp_path / name / "events.parquet").read_bytes(), extract(tmp_path / name)[1]["date"].to_list()

    first = drawn("first", 0, 1)
    assert first == drawn("again", 0, 3) and first[1] != drawn("other", 1, 1)[1]


def test_a_model_of_simulated_people_gives_a_cohort_that_is_simulated_too(tmp_path):
    model = model_with_rates([0.01] * 4)
    model.description = {"provenance": {"is_simulated": True, "cutoff": "2016-01-01"}}
    save_bundle(model, tmp_path / "model")
    assert "simulated" in succeed("generate", tmp_path / "model", tmp_path / "drawn", "--people", 50, "--until-age", 4)
    cohort = load_study(tmp_path / "drawn").cohorts["synthetic"]
    assert cohort.is_synthetic and cohort.is_simulated
    people, _ = extract(cohort.path)
    assert (people["birth_date"].max(), people["exit_date"].max()) == (date(2012, 1, 1), date(2016, 1, 1))


def test_a_bundle_of_format_1_with_no_enrolment_gives_the_papers_people(tmp_path):
    said = succeed("generate", FORMAT_1_BUNDLE, tmp_path, "--people", 40, "--until-age", 120)
    people, events = extract(tmp_path)
    assert "from birth to 120" in said and set(people["sex"]) == {"female", "male"}
    assert (people["entry_date"] == people["birth_date"]).all()
    build(tmp_path / "study.toml", until="split")
    assert len(table(tmp_path / "study.toml", "first_occurrences")) == len(events) > 0


def test_batches_are_drawn_as_they_are_taken_so_memory_stays_flat(monkeypatch):
    monkeypatch.setitem(lives.BATCH_PEOPLE, "cpu", 10)
    begun = []
    with closing(lives.in_batches(TRUTH, 400_000, 2, begun.append)) as batches:
        next(batches)
        assert not torch.backends.mkldnn.enabled
    assert len(begun) == 3 and torch.backends.mkldnn.enabled


def test_the_authors_checkpoint_generates(tmp_path, shared_data):
    said = succeed("generate", shared_data / "delphi-demo" / "ckpt.pt", tmp_path, "--people", 20, "--until-age", 60)
    people, events = extract(tmp_path)
    assert "not calibrated" in said and len(people) == 20 and len(events) > 40
    assert events.select("person_id", "code").is_unique().all()


def test_bad_requests_are_refused_and_lose_nothing(tmp_path):
    model, folder = tmp_path / "model", tmp_path / "drawn"
    save_bundle(TRUTH, model)
    succeed("generate", model, folder, "--people", 5)
    (folder / "study.toml").write_text("mine")
    before = (folder / "people.parquet").read_bytes()
    assert "from 1 to 100,000,000" in fail("generate", model, folder, "--people", 10**9)
    assert "--until-age" in fail("generate", model, folder, "--until-age", 500)
    assert "auto, cpu or cuda" in fail("generate", model, folder, "--device", "tpu")
    assert "no such file" in fail("generate", tmp_path / "none", folder)
    assert "new or empty folder" in fail("generate", model, tmp_path)
    assert "is a file" in fail("generate", model, folder / "study.toml")
    with FileLock(folder / ".generating.lock"):
        assert "another command" in fail("generate", model, folder)
    described = json.loads((model / "model.json").read_text())
    (model / "model.json").write_text(json.dumps({**described, "provenance": {"enrolment": {"entry_years": []}}}))
    assert "damaged" in fail("generate", model, folder)
    assert (folder / "people.parquet").read_bytes() == before

    save_bundle(TRUTH, model)
    succeed("generate", model, folder, "--people", 7)
    assert len(extract(folder)[0]) == 7 and (folder / "study.toml").read_text() == "mine"


@pytest.fixture
def small_study(tmp_path):
    save_bundle(TRUTH, tmp_path / "truth")
    write_csv(tmp_path / "gone.csv", [("person_id",), ("1",)])
    cohort = {"model": "truth", "withdrawals": "gone.csv"}
    return events_study(tmp_path, *population(60), cohort, generate={"ages": [100, 110]}, run=ONE_THREAD)


@pytest.mark.parametrize("name", ["generated_incidence", "synthetic_cohort"])
def test_the_gate_refuses_a_disease_generated_twice(small_study, monkeypatch, name):
    def twice(*arguments):
        found = continued(*arguments)
        return lives.with_tokens(found, np.zeros(2, int), ["I10"], np.zeros(2, int), np.zeros(2))

    continued = lives.continued
    monkeypatch.setattr(lives, "continued", twice)
    with pytest.raises(RefusedError, match="diseases generated twice"):
        build(small_study, select=[name])


def test_an_age_that_nobody_reaches_is_noted_and_a_withdrawal_removes_the_cohort(small_study):
    build(small_study, select=["generated_hits", "synthetic_cohort"])
    assert table(small_study, "generated_burden").is_empty() and "at 100 years" in notes(small_study, "generated_hits")
    assert set(table(small_study, "generated_incidence")["start"]) == {"birth"}
    write_csv(small_study.parent / "gone.csv", [("person_id",), ("7100003",)])
    build(small_study, until="extract")
    assert not (small_study.parent / "out/c/synthetic_cohort/cutoff=none").exists()


def test_with_nobody_in_train_the_empty_cohort_is_explained(tmp_path):
    save_bundle(TRUTH, tmp_path / "truth")
    study = events_study(tmp_path, *population(5), {"model": "truth"}, split={"validation_share": 0.999999})
    build(study, select=["synthetic_cohort"])
    assert extract(tmp_path / "out/c/synthetic_cohort/cutoff=none")[0].is_empty()
    assert "train is empty" in notes(study, "synthetic_cohort")


def test_default_sizes_are_bounded_unless_the_study_or_the_published_recipe_asks_for_more(tmp_path):
    def sizes(n_train, **sections):
        study = load_study(write_study(tmp_path, {"c": {"source": "events", "path": "."}}, **sections))
        return synthetic_people(study, n_train), most_trajectories(study)

    assert (sizes(11_000), sizes(450_000)) == ((11_000, 50_000), (25_000, 50_000))
    assert sizes(450_000, delphi={"preset": "paper"}) == (400_000, 200_000)
    assert sizes(11_000, generate={"people": 400_000, "trajectories": 70_000}) == (400_000, 70_000)


def test_a_sample_of_trajectories_is_compared_with_the_same_real_people(tmp_path):
    save_bundle(TRUTH, tmp_path / "truth")
    study = events_study(tmp_path, *population(60), {"model": "truth"}, generate={"trajectories": 25}, run=ONE_THREAD)
    build(study, select=["generated_rate_ratios"])
    assert table(study, "generated_rate_ratios").filter(start="birth", code="death")["n_people"].item() == 25
    assert "a random 25 of the 60 people" in notes(study, "generated_incidence")


def test_settings_are_checked(tmp_path):
    cohorts = {"c": {"source": "events", "path": "."}}
    with pytest.raises(InputError, match="lower age first"):
        load_study(write_study(tmp_path, cohorts, generate={"ages": [80, 60]}))
    plan = Plan(load_study(write_study(tmp_path, cohorts, generate={"enabled": False})))
    assert not any(key.table.startswith(("generated", "synthetic")) for key in plan.step_of)
