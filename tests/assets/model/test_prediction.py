"""`lifecourse predict`, with a model whose rates are constant."""

from datetime import date

import numpy as np
import polars as pl
import pytest
import typer
from delphi_models import OUTCOMES, model_with_rates
from studies import write_csv
from typer.testing import CliRunner

from lifecourse.assets.errors import InputError
from lifecourse.commands.predict import predict
from lifecourse.models.delphi.bundle import save_bundle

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
    for person, age_days, years, outcome, risk in risks.rows():
        expected = (RATES / leaving * -np.expm1(-leaving * years))[OUTCOMES.index(outcome)]
        assert risk == (None if (person, outcome) == ("002", "E11") else pytest.approx(expected, rel=1e-3))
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


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--years", "0"], "at least a day"),
        (["--years", "nan"], "at least a day"),
        (["--outcome", "Z99"], "no rate for Z99"),
        (["--at", "01/02/2020"], "day or the month first"),
        (["--source", "epic"], "source must be one of"),
        (["--set", "encodin=x"], 'did you mean "encoding"'),
        (["--set", "encoding"], "KEY=VALUE"),
        (["-o", "in/people.csv"], "ends in .parquet"),
        (["--explain", "why.csv"], "give --explain the name"),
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
