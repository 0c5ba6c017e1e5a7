"""`model.predict`, and what it shares with the command: named outcomes, records, CSV and BEHRT."""

import os
import subprocess
import sys
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from behrt_models import AUTO, visits_of
from commands import succeed
from delphi_models import model_with_rates
from studies import DELPHI_ALONE, build, events_study, random_population

import lifecourse
from lifecourse.assets.codes.disease_groups import groups_of
from lifecourse.assets.codes.lists import CodeRange
from lifecourse.assets.codes.outcomes import Outcome
from lifecourse.models.behrt import bundle as behrt
from lifecourse.models.behrt.model import Behrt
from lifecourse.models.behrt.network import new_network
from lifecourse.models.delphi.bundle import save_bundle
from lifecourse.models.delphi.record_effects import RecordEffects, kind_bit
from lifecourse.models.delphi.record_features import Scale, record_group

RATES = np.array([0.004, 0.01, 0.03, 0.02])
DAY = date(2020, 1, 1)
PEOPLE = pl.DataFrame({"person_id": ["007", "=1+1", "c"], "sex": ["F", "M", "F"], "birth_date": date(1960, 1, 1)})
EVENTS = pl.DataFrame({"person_id": "007", "code": ["E11.9", "Z99"], "date": [date(2010, 1, 1), date(2012, 3, 1)]})
MARKER = "measurement:local:marker [mmol/L]"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loaded(folder, model):
    save_bundle(model, folder / "bundle")
    return lifecourse.load_model(folder / "bundle")


def test_frames_give_the_rows_of_the_command_with_its_named_outcomes(tmp_path):
    either = Outcome("Diabetes, or death", (CodeRange("E10", "E14"),), death=True)
    model = loaded(tmp_path, replace(model_with_rates(RATES), description={"outcomes": [either.to_json()]}))
    umask = os.umask(0o022)
    rows = model.predict(PEOPLE, EVENTS.lazy(), years=[1, 5], at=DAY)
    assert os.umask(umask) == 0o022 and [path.name for path in tmp_path.iterdir()] == ["bundle"]
    named = rows.filter(outcome=either.name, horizon_years=5)
    assert named["risk"].to_list() == [None, *[pytest.approx(1 - np.exp(-5 * 0.03), rel=1e-3)] * 2]
    assert named.select("reason", "unknown_codes").rows() == [("has had the disease", "Z99"), *[(None, None)] * 2]

    people = PEOPLE.to_pandas().set_index("person_id").assign(death_date=None, exit_date=np.nan)
    events = EVENTS.to_pandas().astype({"code": "category"})
    in_pandas = model.predict(people, events, 5, pd.Timestamp(DAY), either.name.lower())
    assert isinstance(in_pandas, pd.DataFrame) and pl.from_pandas(in_pandas).equals(named)

    (tmp_path / "in").mkdir()
    PEOPLE.write_csv("in/people.csv"), EVENTS.write_csv("in/events.csv")
    succeed("predict", "bundle", "in", "--at", DAY, "--years", 1, "--years", 5, "-o", "risks.csv")
    written = pl.read_csv("risks.csv", schema=rows.schema)
    assert set(written["person_id"]) == {"'007", "'=1+1", "c"}
    assert written.with_columns(pl.col("person_id").str.strip_prefix("'")).equals(rows)


def test_a_study_gives_its_bundle_a_new_outcome_without_training_again(tmp_path):
    def study(**outcomes):
        main = {"main": {"codes": "I21", "main_only": True}}
        return events_study(tmp_path, people, events, outcomes=main | outcomes, **DELPHI_ALONE | {"delphi": tiny})

    (people, events), tiny = random_population(60), {"steps": 1, "sizes": [{"layers": 1, "width": 8}]}
    events = [{**event, "is_main": number % 2} for number, event in enumerate(events)]
    build(study(), select=["delphi"])
    assert "delphi" not in build(study(mace=["I21", "I63", "death"]), select=["delphi"])
    heart_attacks = PEOPLE.select(
        "person_id", code=pl.lit("I21"), date=date(2015, 1, 1), is_main=pl.Series([1, 0, None])
    )
    rows = lifecourse.load_model("out/c/delphi").predict(PEOPLE, heart_attacks, 1, DAY, ["main", "mace"], futures=2)
    had, unsure = "has had the disease", "may have had it: a diagnosis lacks is_main or source"
    assert rows["reason"].to_list() == [had, had, None, had, unsure, had]
    assert rows["risk"].count() == 1


def test_a_measurement_is_used_or_its_row_says_why_not(tmp_path):
    plain, weights = model_with_rates(RATES), np.float32([[np.log(2), 0, 0, 0, 0, 0]])
    places = np.array([[kind_bit(MARKER), plain.indices["death"], record_group(0) + 1]])
    effects = RecordEffects((MARKER,), {MARKER: Scale([3, 5, 7], [-1, 0, 1])}, places, weights)
    model = loaded(tmp_path, replace(plain, record_effects=effects))

    def predicted(*results):
        people = pl.DataFrame({"person_id": range(len(results)), "sex": "F", "birth_date": date(1960, 1, 1)})
        events = pl.DataFrame(results, ["code", "value", "unit"], orient="row").with_row_index("person_id")
        rows = model.predict(people, events.with_columns(kind=pl.lit("measurement"), date=DAY), 1, DAY, "death")
        return (
            (-np.log1p(-rows["risk"].to_numpy()) / 0.02).round(2),
            rows["doubtful_measurements"],
            rows["unknown_codes"],
        )

    ratios, doubts, unknown = predicted(
        *(("marker", value, "mmol/l") for value in (3, 7, 200)),
        ("marker", 7, "g/L"),
        ("other", 1, "%"),
        ("sbp", 900, "mmHg"),
    )
    assert ratios == pytest.approx([0.5, 2, 2, 1, 1, 1])
    assert doubts.is_null().to_list() == [True, True, False, False, True, False]
    assert "most extreme" in doubts[2] and "knows it in mmol/L" in doubts[3] and "impossible" in doubts[5]
    assert unknown.to_list() == [None] * 4 + ["measurement:local:other [%]", None]
    with pytest.raises(ValueError, match="in another unit"):
        predicted(*(("marker", value, "mmol/l") for value in (7, 190, 200)))


def test_whether_no_drug_means_none_or_unknown_never_depends_on_other_people(tmp_path):
    """Among those whose drugs are known, the model halves the rate of death, and a statin multiplies that by four."""
    plain, statin = model_with_rates(RATES), "drug:atc:C10AA"
    places = np.array([[kind_bit(statin), plain.indices["death"], group] for group in (0, record_group(0))])
    weights = np.float32([[np.log(ratio), 0, 0, 0, 0, 0] for ratio in (0.5, 4)])
    model = loaded(tmp_path, replace(plain, record_effects=RecordEffects((statin,), {}, places, weights)))
    diagnosis = {"person_id": "c", "code": "E11", "date": DAY, "kind": "diagnosis"}
    drug = {"person_id": "007", "code": "C10AA05", "date": DAY, "kind": "drug"}

    def ratios(events, **more):
        rows = model.predict(PEOPLE, events, 1, DAY, "death", futures=1, **more).sort("person_id")
        return (-np.log1p(-rows["risk"].to_numpy()) / 0.02).round(2)

    without_drugs, with_a_drug = pl.DataFrame([diagnosis]), pl.DataFrame([diagnosis, drug])
    assert ratios(with_a_drug) == pytest.approx([2, 0.5, 0.5])
    assert ratios(without_drugs, inputs=["diagnosis", "drugs"]) == pytest.approx([0.5] * 3)
    assert ratios(with_a_drug, inputs="diagnosis") == pytest.approx([1] * 3)
    assert ratios(without_drugs.drop("kind")) == pytest.approx([1] * 3)
    with pytest.raises(ValueError, match=r"nobody has a drug.*inputs=\['diagnosis'\]"):
        ratios(without_drugs)


@pytest.mark.parametrize(
    ("grouping", "provenance", "visits", "last_year"),
    [
        ("icd10_blocks", {"source": "events"}, (["E10-E14"], ["I10-I15"]), 2012),
        ("icd10_blocks", {"source": "events", "has_calendar": False}, (["E10-E14"], ["I10-I15"]), 2150),
        ("ccs", {"source": "mimic"}, (["49"], ["98"]), 2150),
    ],
)
def test_behrt_gives_the_chances_of_its_network_for_the_visits_known_by_the_day(
    tmp_path, grouping, provenance, visits, last_year
):
    groups, generator = tuple(groups_of(grouping)), torch.Generator().manual_seed(0)
    shapes = new_network(AUTO, "next_visit", len(groups)).state_dict()
    weights = {name: torch.randn(weight.shape, generator=generator) / 3 for name, weight in shapes.items()}
    network = Behrt(AUTO, "next_visit", groups, weights, torch.device("cpu"))
    behrt.save_bundle(network, tmp_path / "behrt/cutoff=none/central_1", {"provenance": provenance})
    days = [date(2010, 1, 1), date(2012, 3, 1), date(2012, 3, 1), date(2021, 1, 1)]
    events = pl.DataFrame({"person_id": "007", "code": ["E11.9", "I10", "CXX", "J45"], "date": days})
    model = lifecourse.load_model("behrt")
    rows = model.predict(PEOPLE, events, at=DAY)

    first, second = ([groups.index(group) for group in visit] for visit in visits)
    history = visits_of([(50, last_year - 2, first), (52, last_year, [*second, -1])], given=2)
    own = rows.filter(person_id="007")
    assert own["risk"].to_numpy() == pytest.approx(1 / (1 + np.exp(-network.logits(history)[0])), rel=1e-4)
    assert own.select("n_visits", "unknown_codes").unique().rows() == [(2, "CXX")]
    assert set(rows.filter(person_id="c")["reason"]) == {"fewer visits than in training"}
    with pytest.raises(ValueError, match="Leave out `years`"):
        model.predict(PEOPLE, events, years=[5])


@pytest.mark.parametrize(
    ("people", "more", "message"),
    [
        (PEOPLE.to_dicts(), {}, "`people` must be a Polars or a pandas DataFrame"),
        (PEOPLE.drop("sex"), {}, "`people`.* sex"),
        (PEOPLE, {"years": "five"}, "`years` must be numbers"),
        (PEOPLE, {"inputs": "pills"}, "`inputs` must be among"),
        (PEOPLE, {"outcomes": ["cvd"]}, "no rate for cvd"),
        (PEOPLE, {"date_ordr": "dmy"}, 'did you mean "date_order"'),
    ],
)
def test_bad_input_is_a_value_error_that_names_the_argument(tmp_path, people, more, message):
    with pytest.raises(ValueError, match=message) as error:
        loaded(tmp_path, model_with_rates(RATES)).predict(people, EVENTS, **more)
    assert ".predict-" not in str(error.value) and len(list(tmp_path.iterdir())) == 1


def test_the_command_loads_no_library_that_it_does_not_need(tmp_path):
    save_bundle(model_with_rates(RATES), tmp_path / "bundle")
    (tmp_path / "in").mkdir()
    PEOPLE.write_csv("in/people.csv"), EVENTS.write_csv("in/events.csv")
    command = [sys.executable, "-X", "importtime", "-m", "lifecourse", "predict", "bundle", "in"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    modules = {line.rpartition("|")[2].strip() for line in lines}
    assert "torch" in modules and not modules & {"dagster", "great_expectations", "scipy", "torch._dynamo"}
