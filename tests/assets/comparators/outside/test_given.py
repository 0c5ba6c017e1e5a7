"""Predictions from a user's file."""

import shutil
from datetime import date, datetime

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from studies import ANY_COVERAGE, build, events_study, manifest, random_population, table, write_csv, write_study
from traces import files_with

from lifecourse.assets.errors import InputError

CUTOFF = date(2018, 6, 30)
COHORT = {"source": "events", "path": "extract", "follow_up_end": date(2022, 12, 31), "cutoffs": [CUTOFF]}
COHORT |= {"export_meds": True, "withdrawals": "withdrawn.csv"}
WITHDRAWN = "X-7100001"
KEY = f"c/predictions_mine/cutoff={CUTOFF}"


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("given")
    people, events = random_population(400)
    for row in people + events:  # the MEDS export numbers these otherwise than the plain ones
        if int(row["person_id"]) % 2:
            row["person_id"] = f"X-{row['person_id']}"
    (folder / "withdrawn.csv").write_text(WITHDRAWN)
    build(events_study(folder, people, events, COHORT), select=["labels", "meds_labels"])
    return folder


@pytest.fixture
def folder(prepared, tmp_path):
    return shutil.copytree(prepared, tmp_path / "study")


@pytest.fixture
def rows(prepared):
    ids = sorted(table(prepared / "study.toml", "windows")["person_id"])
    return [{"person_id": each, "outcome": "cvd", "score": place / 1000} for place, each in enumerate(ids)]


def study_of(folder, cohort=COHORT, **given):
    comparators = {"predictions": {"mine": {"path": "mine.csv", **given}}, "learned": [], "clinical_scores": []}
    return write_study(folder, {"c": cohort}, comparators=comparators, delphi={"steps": 1}, quality=ANY_COVERAGE)


def read(folder, rows=None, **given):
    if rows:
        write_csv(folder / "mine.csv", rows)
    study = study_of(folder, **given)
    build(study, select=["predictions_mine"])
    return table(study, "predictions_mine")


def scores(predictions):
    return dict(predictions.drop_nulls("score").select("person_id", "score").iter_rows())


def test_every_row_is_used_or_counted(folder, rows):
    rows = [{**row, "prediction_time": CUTOFF, "horizon_years": 1} for row in rows]
    first, late, unscored, *rest = rows
    untested = set(table(folder / "study.toml", "people")["person_id"]) - {row["person_id"] for row in rows}
    odd = [
        first,
        {**first, "person_id": "999"},
        {**first, "person_id": WITHDRAWN},
        {**first, "person_id": min(untested)},
        {**first, "outcome": "gout"},
        {**first, "horizon_years": 5},
        {**first, "prediction_time": None},
        {**first, "prediction_time": date(2017, 1, 1), "score": 0.9},
        {**late, "prediction_time": date(2018, 7, 1)},
        {**unscored, "score": None},
    ]
    predictions = read(folder, [first, *rest, *odd])

    assert scores(predictions) == {row["person_id"]: row["score"] for row in [first, *rest]}
    assert set(predictions.filter(why_missing="no prediction given")["person_id"]) == {
        late["person_id"],
        unscored["person_id"],
    }
    (flow,) = manifest(folder / "study.toml", KEY)["flows"]
    assert list(flow["dropped"].values()) == [1] * len(odd)
    assert not files_with(WITHDRAWN, folder / "out")


def test_meds_tasks_come_back_to_their_people_and_are_judged(folder):
    expected = {}
    for outcome in ("cvd", "death"):
        (path,) = (folder / "out/c/meds_labels").glob(f"*/{outcome}_1y/0.parquet")
        labels = pl.read_parquet(path, hive_partitioning=False)
        risk = (pl.col("subject_id") % 97 / 200 + pl.col("boolean_value") * 0.1).cast(pl.Float32)
        labels = labels.with_columns(predicted_boolean_probability=risk, predicted_boolean_value=False)
        (folder / f"meds/{outcome}_1y").mkdir(parents=True)
        for shard, part in enumerate((labels[:50], labels[:0], labels[50:])):
            part.write_parquet(folder / f"meds/{outcome}_1y/{shard}.parquet")
        expected[outcome] = len(labels), roc_auc_score(labels["boolean_value"], labels["predicted_boolean_probability"])
    study = study_of(folder, path="meds")
    build(study, select=["longitudinal"])

    judged = table(study, "longitudinal").filter(model="mine", population="all")
    assert {row["outcome"]: (row["n_people"], pytest.approx(row["auc"])) for row in judged.to_dicts()} == expected
    assert manifest(study, KEY)["notes"] == []


def test_a_file_as_a_spreadsheet_saves_it(folder, rows):
    lines = [f"{row['person_id']};CVD;{str(row['score']).replace('.', ',')}" for row in rows]
    (folder / "mine.csv").write_text("\r\n".join(["My model", "Person ID;Outcome;Risk", *lines, ";;", ""]), "utf-8-sig")
    assert scores(read(folder)) == {row["person_id"]: row["score"] for row in rows}


def test_ranks_may_be_any_number_and_serve_every_horizon(folder, rows):
    write_csv(folder / "mine.csv", [{"eid": row["person_id"], "score": -5 * row["score"]} for row in rows])
    study = study_of(folder, scores="rank", outcome="Death")
    study.write_text(study.read_text() + "[evaluation]\nhorizon_years = [1, 2]\n")
    build(study, select=["predictions_mine"])
    for horizon in (1, 2):
        found = table(study, "predictions_mine").filter(horizon_years=horizon, outcome="death")
        assert scores(found) == {row["person_id"]: -5 * row["score"] for row in rows}

    study.write_text(study.read_text().replace('"rank"', '"risk"'))
    with pytest.raises(InputError, match="no column horizon_years"):
        build(study, select=["predictions_mine"])


def test_an_earlier_cutoff_does_not_use_later_predictions(folder, rows):
    cohort = {**COHORT, "cutoffs": [date(2016, 6, 30), CUTOFF]}
    with pytest.raises(InputError, match="no column prediction_time"):
        read(folder, rows, cohort=cohort)
    assert len(read(folder, cohort=cohort, prediction_time=CUTOFF)) == len(rows)
    earlier = manifest(folder / "study.toml", "c/predictions_mine/cutoff=2016-06-30")
    assert earlier["rows"] == 0
    assert "after the cut-off" in earlier["notes"][0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: [{**row, "score": row["score"] * 100} for row in rows], "not probabilities"),
        (lambda rows: [*rows, {**rows[0], "score": 0.5}], "2 rows give different scores"),
        (lambda rows: [{**row, "prediction_time": datetime(2018, 7, 1)} for row in rows], "after the cut-off"),
        (lambda rows: [{**row, "outcome": "gout"} for row in rows], "outcomes cvd, dementia, death"),
        (lambda rows: [*rows[:40], *({**r, "person_id": r["person_id"] + "5"} for r in rows)], "not in the extract"),
        (lambda rows: [{**row, "score": "high"} for row in rows], "no score"),
        (lambda rows: [{"person_id": row["person_id"], "score": 0.1} for row in rows], "no column outcome"),
        (lambda rows: [{"person_id": row["person_id"], "guess": 0.1} for row in rows], "not a table of predictions"),
        (lambda rows: [list(rows[0])], "holds no predictions"),
    ],
)
def test_refusals_name_the_file_and_nobody(folder, rows, change, message):
    with pytest.raises(InputError, match=message) as error:
        read(folder, change(rows))
    assert "mine.csv" in str(error.value)
    assert "7100" not in str(error.value).replace(str(folder), "")
