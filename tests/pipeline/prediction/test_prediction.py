"""`lifecourse predict`, with a model whose rates are constant."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
import torch
import typer
from delphi_models import OUTCOMES, model_with_rates
from studies import write_csv
from typer.testing import CliRunner

from lifecourse.assets.errors import InputError
from lifecourse.commands.predict import predict
from lifecourse.models.delphi.bundle import save_bundle
from lifecourse.prediction.risks import Risks

RATES = np.array([0.004, 0.01, 0.03, 0.02])
BIRTH = date(1960, 1, 1)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_bundle(model_with_rates(RATES), tmp_path / "bundle")
    people = [
        ("person_id", "sex", "birth_date", "death_date", "exit_date"),
        ("001", "F", BIRTH, None, None),
        ("002", "M", BIRTH, None, None),
        ("dead", "M", BIRTH, date(2015, 1, 1), None),
        ("left", "F", BIRTH, None, date(2012, 1, 1)),
    ]
    events = [("002", "E11.9", "2010-01-01"), ("002", "Z99", "2011-01-01"), ("001", "I10", "2021-01-01")]
    write_csv(tmp_path / "in" / "people.csv", people)
    write_csv(tmp_path / "in" / "events.csv", [("person_id", "code", "date"), *events])
    app = typer.Typer()
    app.command()(predict)
    return lambda *more: CliRunner().invoke(app, ["bundle", "in", *more], catch_exceptions=False).output


def test_risks_are_the_closed_form_and_what_is_left_out_is_counted(run, tmp_path):
    said = run("--at", "2020-01-01", "--years", "10", "--years", "0.5")
    risks = pl.read_parquet("risks.parquet")
    assert len(risks) == 2 * 2 * 4
    leaving = RATES + RATES[-1] * (np.arange(4) < 3)
    for person, age_days, years, outcome, risk, reason, unknown, doubtful in risks.rows():
        expected = (RATES / leaving * -np.expm1(-leaving * years))[OUTCOMES.index(outcome)]
        assert risk == (None if (person, outcome) == ("002", "E11") else pytest.approx(expected, rel=1e-3))
        assert reason == ("has had the disease" if risk is None else None)
        assert (unknown, doubtful) == ({"001": None, "002": "Z99"}[person], None)
        assert age_days == (date(2020, 1, 1) - BIRTH).days
    assert "does not know: 1, in 1 first occurrences" in said and "Z99 (1)" in said
    assert "1 people: dead by the day" in said and "1 people: not followed up to the day" in said
    assert {path.name for path in tmp_path.iterdir()} == {"bundle", "in", "risks.parquet"}


def test_with_no_day_each_person_is_taken_at_their_end_of_follow_up(run):
    run("--outcome", "i10, Death", "-o", "new/r.parquet", "--set", "encoding=cp1252")
    risks = pl.read_parquet("new/r.parquet")
    assert risks["outcome"].to_list() == ["I10", "death"] * 3
    ages = [(day - BIRTH).days for day in (date(2021, 1, 1), date(2021, 1, 1), date(2012, 1, 1))]
    assert risks.filter(outcome="death")["age_days"].to_list() == ages
    assert risks["risk"].is_null().to_list() == [True] + [False] * 5


def test_the_explanation_names_the_event_that_raises_a_rate(run, tmp_path):
    save_bundle(model_with_rates(RATES, {("E11", "I10"): 3}), tmp_path / "bundle")
    assert "not causes" in run("--at", "2020-01-01", "--explain", "new/why.parquet")
    values = pl.read_parquet("new/why.parquet")
    assert values.filter(person_id="001")["outcome"].to_list() == ["I10", "death", "E11", "C50"]
    assert set(values.filter(person_id="002")["outcome"]) == {"C50", "I10", "death"}
    ages = [(date(year, 1, 1) - BIRTH).days for year in (2020, 2010)]
    rate, masked, value, ratio = (pytest.approx(number, rel=1e-5) for number in (0.09, 0.03, np.log(3), 3))
    assert values.filter(pl.col("shap_value").abs() > 1e-6).rows() == [
        ("002", ages[0], "I10", rate, masked, "E11", ages[1], value, ratio)
    ]
    run("--at", "2020-01-01", "--explain", "new/why.parquet", "--outcome", "E11")
    assert pl.read_parquet("new/why.parquet").select("person_id", "outcome").rows() == [("001", "E11")]
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["why.parquet"]


def give(tmp_path, people, events):
    write_csv(tmp_path / "in" / "people.csv", [("person_id", "sex", "birth_date", "exit_date"), *people])
    write_csv(tmp_path / "in" / "events.csv", [("person_id", "code", "date", "known_date"), *events])


ENROLMENT = {"entry_years": [40.3, 55, 65.5], "followed_years": [10, 14, 16]}


@pytest.mark.parametrize(
    "description", [{"training": {"ages_years": [40, 80]}}, {"provenance": {"enrolment": ENROLMENT}}], ids=["2", "1"]
)
def test_a_null_risk_says_why_and_people_with_no_events_are_predicted_for(run, tmp_path, description):
    model = model_with_rates(RATES)
    vocabulary = tuple(name.replace("C50", "C61") for name in model.vocabulary)
    save_bundle(replace(model, vocabulary=vocabulary, description=description), tmp_path / "bundle")
    give(tmp_path, [(age, "MF"[age == 41], date(2019 - age, 7, 1), None) for age in (39, 41, 79, 100)], [])
    said = run("--at", "2020-01-01", "--years", "5", "--years", "10", "--explain", "why.parquet")
    assert "3 people have null risks" in said and "ages 40 to 80" in said and "No diagnosis was read" in said
    risks = pl.read_parquet("risks.parquet")
    assert (risks["risk"].is_null() == risks["reason"].is_not_null()).all()
    assert risks.filter(outcome="C61").sort("age_days", "horizon_years")["reason"].to_list() == [
        *["age outside those of training"] * 2,
        *["only the other sex can have it"] * 2,
        *[None, "horizon ends too far past the ages of training"],
        *["age outside those of training"] * 2,
    ]
    assert risks.filter(person_id="41")["risk"].count() == 6
    assert set(pl.read_parquet("why.parquet")["person_id"]) == {"41", "79"}


def test_risks_and_explanations_have_the_latest_level_and_only_what_is_known_on_the_day(run, tmp_path):
    model = model_with_rates(RATES, {("E11", "death"): 3})
    model.base.levels[:, :-1], model.base.last_day = 4, torch.tensor(20_000.0)
    save_bundle(model, tmp_path / "bundle")
    events = [("known", "E11", "2009-12-20", "2010-01-01"), ("pending", "E11", "2009-12-20", "2010-01-02")]
    give(tmp_path, [(name, "F", BIRTH, "2010-01-01") for name, *_ in events], events)
    # An output of format 1 may be written over.
    pq.write_table(pl.DataFrame(schema=Risks.schema.names[:5]).to_arrow(), tmp_path / "in" / "r.parquet")
    for day in ([], ["--at", "2010-01-01"]):
        said = run(*day, "--years", "0.01", "--outcome", "death", "--explain", "why.parquet", "-o", "in/r.parquet")
        assert "not yet known" in said
        assert pl.read_parquet("in/r.parquet")["risk"].to_list() == pytest.approx([0.0006, 0.0002], rel=1e-3)
        rates = pl.read_parquet("why.parquet").filter(token="female")["rate_per_year"]
        assert rates.to_list() == pytest.approx([0.06, 0.02], rel=1e-4)


def test_an_exit_in_the_future_is_no_day_to_predict_from_unless_all_dates_are_shifted(run, tmp_path):
    give(tmp_path, [("1", "F", BIRTH, "2199-12-31")], [])
    with pytest.raises(InputError, match="in the future"):
        run()
    for birth, last, day in ((BIRTH, date(2015, 1, 1), date(2015, 1, 1)), (date(2140, 1, 1), date(2190, 1, 1), None)):
        give(tmp_path, [("1", "F", birth, "2199-12-31")], [("1", "I10", last, None)])
        run()
        assert set(pl.read_parquet("risks.parquet")["age_days"]) == {((day or date(2199, 12, 31)) - birth).days}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--years", "0"], "at least a day"),
        (["--years", "nan"], "at least a day"),
        (["--outcome", "Z99"], "no rate for Z99"),
        (["--at", "01/02/2020"], "day or the month first"),
        (["--at", str(date.today() + timedelta(2))], "in the future"),
        (["--set", "follow_up_end=2200-01-01"], "2 people is in the future"),
        (["--source", "epic"], "source must be one of"),
        (["--set", "encodin=x"], 'did you mean "encoding"'),
        (["--set", "encoding"], "KEY=VALUE"),
        (["-o", "in/people.csv"], "would overwrite a file of the histories"),
        (["-o", "risks.xlsx"], "ends in .parquet or .csv"),
        (["--explain", "why.txt"], "give --explain the name"),
        (["--explain", "./risks.parquet"], "a file each"),
        (["--source", "mimic"], "there is no file of"),
    ],
)
def test_bad_input_is_refused_and_the_last_output_stays(run, tmp_path, arguments, message):
    (tmp_path / "risks.parquet").write_text("earlier")
    with pytest.raises(InputError, match=message):
        run(*arguments)
    assert (tmp_path / "risks.parquet").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 3
