"""Index dates, held-out centres and subgroups, in a cohort with a person for each rule."""

from datetime import date

import polars as pl
import pytest
from studies import build, events_study, table, write_study

from lifecourse.assets.errors import InputError
from lifecourse.assets.plan import check_cutoff
from lifecourse.assets.study import load_study

ENTRY = date(2010, 1, 1)
# Each person's own columns, and their diagnoses as code, date and the day on which it was known.
CAST = {
    "new": ({}, [("K760", "2012-03-01", None), ("I10", "2012-03-01", None), ("I21", "2012-03-02", None)]),
    "at entry": ({"sex": "male"}, [("K76", "2010-01-01", None), ("E11", "2010-01-02", None)]),
    "long stay": ({}, [("K76", "2013-01-01", "2013-02-01"), ("I10", "2013-01-20", "2013-02-02")]),
    "dies in the stay": ({"death_date": "2013-01-20"}, [("K76", "2013-01-01", "2013-01-20")]),
    "before entry": ({}, [("K76", "2008-01-01", None), ("K76", "2014-01-01", None)]),
    "in the wash-out": ({"records_start_date": ENTRY}, [("K76", "2010-01-20", None), ("K76", "2015-01-01", None)]),
    "never": ({}, [("I10", "2011-01-01", None)]),
    "trains": ({"centre": "York", "split": "test"}, [("K76", "2016-01-01", None)]),
}
SUBGROUPS = {"hypertensive": {"having": "I10"}, "men": {"sex": "male", "ages": [60, 61]}, "none": {"having": "Q90"}}


def cast_study(folder, **cohort):
    usual = {"sex": "female", "birth_date": "1950-01-01", "entry_date": ENTRY, "centre": "Leeds", "split": "Train"}
    people = [
        {"person_id": name, **usual, "records_start_date": "2000-01-01", **own} for name, (own, _) in CAST.items()
    ]
    events = [
        {"person_id": name, "code": code, "date": day, "known_date": known or day}
        for name, (_, diagnoses) in CAST.items()
        for code, day, known in diagnoses
    ]
    return events_study(folder, people, events, {"washout_days": 30, **cohort}, subgroups=SUBGROUPS)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = cast_study(tmp_path_factory.mktemp("first"), index={"first": ["K76"]}, validation_centres="leeds")
    build(study, "split")
    return study


def test_the_index_is_the_day_on_which_a_new_diagnosis_is_known(study):
    dated = table(study, "splits").filter("longitudinal")
    assert dict(dated.select("person_id", "prediction_date").rows()) == {
        "new": date(2012, 3, 1),
        "at entry": ENTRY,
        "long stay": date(2013, 2, 1),
        "trains": date(2016, 1, 1),
    }
    assert dict(table(study, "cutoff_attrition").filter(step="index_dates").select("reason", "count").rows()) == {
        "had the diagnosis of the index before entry": 1,
        "no diagnosis of the index": 1,
        "not followed after the index date": 1,
        "the diagnosis of the index may be an old one that came to light": 1,
    }


def test_the_held_out_centre_alone_is_tested_from_the_day_after_the_index(study):
    assert table(study, "splits").filter(split="train")["person_id"].to_list() == ["trains"]
    windows = table(study, "windows")
    assert set(windows["person_id"]) == {"new", "at entry", "long stay"}
    assert set(windows.select("horizon_years", "gap_days", "window_days").rows()) == {(1, 0, 365), (5, 0, 1826)}
    labels = table(study, "labels").filter(person_id="new", horizon_years=1)
    assert dict(labels.select("outcome", "onset_day").rows()) == {"K76": None, "I10": None, "I21": 1, "cvd": 1}


def test_subgroups_are_judged_by_what_is_known_on_the_index_date(study):
    assert set(table(study, "subgroup_members").rows()) == {("new", "hypertensive"), ("at entry", "men")}


def test_an_extract_brings_its_own_split_and_a_wash_out_can_end_at_the_index(tmp_path):
    study = cast_study(tmp_path, index="washout_end")
    build(study, select=["splits"])
    splits = table(study, "splits")
    assert splits.filter(split="validation")["person_id"].to_list() == ["trains"]
    later = splits.filter(pl.col("prediction_date") != ENTRY)
    assert later.select("person_id", "prediction_date").rows() == [("in the wash-out", date(2010, 1, 31))]

    for settings, message in (
        ({"validation_centres": "Hull"}, 'nobody is of the centre "hull". Choose from Leeds, York'),
        ({"index": {"first": "Q90"}}, "nobody in c has an index date"),
        ({"index": "entry", "records_start": ENTRY}, '6 of 8 people enter before any .* "washout_end"'),
    ):
        with pytest.raises(InputError, match=message):
            build(cast_study(tmp_path, **settings), select=["splits"])


def test_an_index_replaces_the_default_cutoff_and_yields_to_the_settings_that_are_given(tmp_path):
    cohorts = {"a": {"source": "ukb", "path": "x", "index": "Entry"}, "b": {"source": "ukb", "path": "x"}}
    study = load_study(write_study(tmp_path, cohorts, evaluation={"horizon_years": [3]}))
    designs = [study.evaluation_of(name) for name in cohorts]
    assert [(d.ages, d.longitudinal_gap_months, d.horizon_years) for d in designs] == [
        ((0, 150), 0, (3,)),
        ((50, 80), 12, (3,)),
    ]
    assert study.cohorts["a"].cutoffs == ()
    with pytest.raises(InputError, match="can have no cut-off"):
        check_cutoff(study, "a", "2015-01-01")


@pytest.mark.parametrize(
    ("cohort", "sections", "message"),
    [
        ({"index": "entry", "cutoffs": [ENTRY]}, {}, "remove index or cutoffs"),
        ({"index": "K76"}, {}, "first = "),
        ({"index": {"frist": "K76"}}, {}, 'did you mean "first"'),
        ({"index": "entry"}, {"delphi": {"seeds": [0, 1], "resplit": True}}, "resplit would train on"),
        ({"model": "b", "validation_centres": "Leeds"}, {}, "same validation_centres"),
        ({}, {"subgroups": {"all": {"sex": "male"}}}, "is taken"),
        ({}, {"subgroups": {"later": {"on": ENTRY}}}, 'unknown key "on"'),
    ],
)
def test_settings_that_contradict_the_design_are_refused(tmp_path, cohort, sections, message):
    usual = {"source": "events", "path": "x"}
    with pytest.raises(InputError, match=message):
        load_study(write_study(tmp_path, {"a": usual | cohort, "b": usual}, **sections))
