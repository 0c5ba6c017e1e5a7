from collections import defaultdict
from datetime import date
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from dateutil.relativedelta import relativedelta
from sklearn.metrics import roc_auc_score
from studies import build, table, write_study

from lifecourse.assets.codes.outcomes import Outcome
from lifecourse.assets.comparators.learned.delphi_logits import delphi_logits
from lifecourse.assets.comparators.learned.from_recruitment import LINEAR_MODELS
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.step import Key
from lifecourse.assets.plan import Plan
from lifecourse.assets.study import load_study
from lifecourse.simulator import simulate

CUTOFF = date(2020, 6, 30)
VALIDATION = "person_id IN (SELECT person_id FROM follow_up WHERE split = 'validation')"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ukb")
    simulate("ukb", folder / "extract", 3000, 0)
    cohort = {"source": "ukb", "path": "extract", "follow_up_end": date(2022, 12, 31)}
    delphi = {"steps": 1, "sizes": [{"layers": 1, "width": 16}]}
    sections = {
        "delphi": delphi,
        "run": {"threads": 1},
        "split": {"validation_share": 0.5},
        "evaluation": {"min_band_cases": 2},
    }
    file = write_study(folder, {"ukb": cohort}, **sections)
    build(file, select=["recruitment_auc"])
    return file


@pytest.fixture
def work(study, tmp_path):
    """The step's inputs, for a test to change."""
    loaded = load_study(study)
    step = Plan(loaded).step_of[Key("ukb", "recruitment_auc", str(CUTOFF))]
    work = Build(loaded, step, tmp_path / "staging", tmp_path / "work")
    yield work
    work.close()


def change(work, name, rows):
    work.db.execute(f"CREATE TABLE changed_{name} AS {rows}")
    work.view(name, f"FROM changed_{name}")


def result(work, name):
    return work.db.sql(f"FROM {name} ORDER BY ALL").pl()


def test_a_marker_against_a_plain_calculation(study):
    diabetes = table(study, "diagnoses").filter(pl.col("code").str.contains("^E1[0-4]"))
    onsets = dict(diabetes.group_by("person_id").agg(pl.min("date")).iter_rows())
    people = table(study, "people").join(table(study, "splits").filter(split="validation"), on="person_id")
    people = people.join(table(study, "covariates"), on="person_id").drop_nulls(["hba1c_mmol_mol", "assessment_date"])
    bands = defaultdict(list)
    for person in people.iter_rows(named=True):
        start, onset = person["assessment_date"], onsets.get(person["person_id"], date.max)
        close, age = start + relativedelta(years=5), (start - person["birth_date"]).days / 365.25
        is_seen = person["exit_date"] >= close or person["death_date"] == person["exit_date"]
        if 50 <= age < 80 and onset > start and (onset <= close or is_seen):
            bands[person["sex"], age // 5].append((onset <= close, person["hba1c_mmol_mol"]))
    kept = [np.array(band) for band in bands.values() if sum(is_case for is_case, _ in band) >= 2]

    row = table(study, "recruitment_auc").filter(model="hba1c", sex="both").row(0, named=True)
    assert (row["n_bands"], row["n_people"]) == (len(kept), sum(map(len, kept)))
    assert row["auc"] == pytest.approx(np.mean([roc_auc_score(*band.T) for band in kept]))


def test_a_ten_year_score_is_judged_from_recruitment_over_ten_years(study):
    diagnoses, people = table(study, "diagnoses"), table(study, "people")
    onsets = diagnoses.filter(pl.col("code").str.contains("^(G45|I2[0-5]|I6[34])"), pl.col("known_date") <= CUTOFF)
    start, onset = pl.col("assessment_date"), pl.col("onset").fill_null(date.max)
    close = start.dt.offset_by("10y")
    people = (
        people.join(table(study, "splits").filter(split="validation"), on="person_id")
        .join(table(study, "covariates"), on="person_id")
        .join(onsets.group_by("person_id").agg(onset=pl.min("date")), on="person_id", how="left")
        .with_columns(age=(start - pl.col("birth_date")).dt.total_days() / 365.25, is_case=onset <= close)
        .filter(close <= CUTOFF, onset > start, pl.col("age") >= 50)
        .filter(pl.col("is_case") | (pl.col("exit_date") >= close) | (pl.col("death_date") == pl.col("exit_date")))
    )
    rows = table(study, "recruitment_auc").filter(sex="both", horizon_years=10)
    assert set(rows["model"]) == {"delphi", "qrisk3", "score2", "prevent", "framingham"}
    row = rows.filter(model="score2").row(0, named=True)
    bands = people.filter(pl.sum("is_case").over("sex", pl.col("age") // 5) >= 2)
    assert (row["n_people"], row["n_cases"]) == (len(bands), bands["is_case"].sum())
    assert row["auc"] > 0.5 and row["delphi_auc"] == rows.filter(model="delphi")["auc"].item()
    assert rows.drop_nulls("notice")["model"].to_list() == ["qrisk3"]


def test_delphi_stands_beside_each_model_on_the_same_people(study):
    rows = table(study, "recruitment_auc").filter(sex="both", outcome="cvd", horizon_years=5)
    assert set(rows["model"]) == {"delphi", "health_rating", *LINEAR_MODELS}
    delphi = rows.filter(model="delphi").row(0, named=True)
    fitted = rows.filter(pl.col("model").is_in(list(LINEAR_MODELS)))
    assert fitted.select("n_people", "delphi_auc").unique().rows() == [(delphi["n_people"], delphi["auc"])]


def test_planted_measurements_are_found_in_their_direction_and_lacking_ones_named(work):
    soon = (
        "(person_id IN (SELECT person_id FROM diagnoses JOIN covariates USING (person_id) "
        "WHERE left(code, 3) BETWEEN '{}' AND '{}' AND date - assessment_date BETWEEN 1 AND 1827))::INTEGER"
    )
    anaemic, infarct = soon.format("D60", "D64"), soon.format("I20", "I25")
    replaced = (
        f"haemoglobin_g_dl - 8 * {anaemic} AS haemoglobin_g_dl, mcv_fl + 30 * {anaemic} AS mcv_fl, "
        f"prs_cvd + 8 * {infarct} AS prs_cvd, NULL::VARCHAR AS health_rating"
    )
    change(work, "covariates", f"SELECT * REPLACE ({replaced}) FROM covariates")
    work.step.build(work)
    auc = {
        (m, o): auc
        for m, o, auc in result(work, "recruitment_auc").filter(sex="both")["model", "outcome", "auc"].rows()
    }
    assert min(auc["haemoglobin", "D60-D64"], auc["mcv", "D60-D64"]) > 0.95
    assert auc["linear_polygenic", "cvd"] > 0.75 > auc["linear_biomarkers", "cvd"]
    assert result(work, "predictions_linear_all").is_empty()
    assert "needs the health rating" in work.accounts["predictions_linear_all"].notes[0]


def test_neither_validation_people_nor_later_records_reach_a_model(study, work):
    infarcts = f"SELECT person_id, 'I21' AS code, entry_date + 100 AS date FROM people WHERE {VALIDATION}"
    later = f"SELECT person_id, 'F03' AS code, DATE '{CUTOFF}' + 1 AS date FROM people"
    known_later = (
        f"SELECT person_id, 'I21' AS code, entry_date + 9 AS date, DATE '{CUTOFF}' + 1 AS known_date FROM people"
    )
    change(work, "diagnoses", " UNION ALL BY NAME ".join(["FROM diagnoses", infarcts, later, known_later]))
    tripled = f"CASE WHEN {VALIDATION} THEN 3 ELSE 1 END"
    replaced = f"hdl_mmol_l * {tripled} AS hdl_mmol_l, prs_cvd * {tripled} AS prs_cvd"
    change(work, "covariates", f"SELECT * REPLACE ({replaced}) FROM covariates")
    work.step.build(work)
    train = table(study, "splits").filter(split="train").select("person_id")
    for name in LINEAR_MODELS:
        before, after = (
            rows.join(train, on="person_id").sort("person_id", "outcome")
            for rows in (table(study, f"predictions_{name}"), result(work, f"predictions_{name}"))
        )
        assert len(before) > 1000
        assert after["score"].to_numpy() == pytest.approx(before["score"].to_numpy(), abs=1e-9, nan_ok=True)


def test_delphi_sees_no_later_token_and_for_e10_no_other_diabetes(study, work):
    def log_hazards(histories, person, age_days, known_by_days):
        known = np.bincount(histories.person, histories.known_age_days <= known_by_days[histories.person])
        return np.log(np.repeat(known[person, None], 2, axis=1))

    counter = SimpleNamespace(outcomes=("E10", "I10"), log_hazards=log_hazards)
    outcomes = {code: Outcome.of_token(code) for code in ("E10", "I10", "A00")}
    logits = delphi_logits(work, counter, "follow_up", np.full(work.rows("follow_up"), 22_000, np.float32), outcomes)
    known = table(study, "sequences").filter(pl.col("known_age_days") <= 22_000)
    counts = known.group_by("person_id").agg(I10=pl.len(), E10=(~pl.col("token").str.contains("E1[1-4]")).sum())
    assert counts["E10"].sum() < counts["I10"].sum()
    assert set(logits) == {"E10", "I10"}
    for code, values in logits.items():
        assert np.exp(values) == pytest.approx(counts.sort("person_id")[code].to_numpy())
