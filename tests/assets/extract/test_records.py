"""Drugs, procedures and measurements, from a file of events to the input of a model."""

from dataclasses import replace
from datetime import date

import polars as pl
import pytest
from small_files import loaded, study_of, write_files
from studies import build, dropped, manifest, table

from lifecourse.assets.engine.freshness import recipe_of
from lifecourse.assets.engine.step import Key
from lifecourse.assets.engine.upkeep import tidy_store
from lifecourse.assets.errors import InputError, RefusedError
from lifecourse.assets.extract.events.kinds import EVENTS_FILE
from lifecourse.assets.plan import Plan
from lifecourse.assets.study import load_study

BORN = date(1950, 1, 1)
PEOPLE = """person_id,sex,birth_date,entry_date,death_date,bmi
a,F,1950-01-01,2005-01-01,,"31,5"
b,M,1950-01-01,2005-01-01,2019-01-01,mid
c,M,1950-01-01,2005-01-01,,22
"""
EVENTS = """person_id,kind,system,code,date,known_date,value,unit
a,,,I10,2010-01-01,,,
b,,,E11,2011-01-01,,,
c,diagnosis,icd10,J45,2012-01-01,,,
a,drug,ATC,C10AA05,2010-01-04,,20 mg,
a,Prescription,,c10aa01,2010-01-20,,,
a,,atc,C10AA05,2010-03-01,,,
a,drug,bnf,02.12.02.00.00,2016-01-01,,,
b,drug,atc,A10BA02,2019-06-01,,,
a,procedure,OPCS-4,K40.1,2011-01-01,,,
b,procedure,10,02RF08Z,2017-12-20,2018-01-05,,
a,measurement,loinc,2085-9,2005-01-01,,1.5,mmol/l
a,measurement,LOINC,2085-9,2012-01-01,,38.67,mg/dL
b,measurement,loinc,2085-9,2012-01-01,,50,
a,measurement,,sbp,2018-01-01,,120,mm[Hg]
a,measurement,,SBP,2018-01-01,,130,
a,measurement,,sbp,2018-01-02,,140,
b,measurement,,sbp,2012-01-01,,13682,
b,measurement,,sbp,2012-01-02,,0,
b,measurement,,ferritin,2012-01-02,,9999,ug/L
b,measurement,,ferritin,2012-01-03,2012-01-09,<5,ng/mL
b,measurement,,ferritin,2012-01-04,2012-01-09,"7,5",µg/l
b,measurement,,nitrite,2012-01-03,,positive,
"""


def study_with(folder, events=EVENTS, **settings):
    files = {"people.csv": PEOPLE, "events.csv": events}
    return study_of(folder, files, follow_up_end=date(2022, 12, 31), cutoffs=[date(2018, 1, 1)], **settings)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    build(study := study_with(tmp_path_factory.mktemp("records")), select=["input_records", "quality_profile"])
    return study


def inputs(study):
    day = (pl.lit(BORN) + pl.duration(days="known_age_days")).cast(str)
    rows = table(study, "input_records").select("person_id", "token", day, pl.col("value").cast(float).round(4))
    return sorted(rows.rows(), key=lambda row: row[:3])


def test_each_kind_has_its_table_and_none_is_a_disease(study):
    assert sorted(table(study, "drugs").select("system", "code").rows()) == [
        ("atc", "C10AA01"),
        ("atc", "C10AA05"),
        ("atc", "C10AA05"),
        ("bnf", "0212020000"),
    ]
    assert sorted(table(study, "procedures")["code"]) == ["02RF08Z", "K401"]
    assert sorted(table(study, "diagnoses")["code"]) == ["E11", "I10", "J45"]
    assert dropped(study, "drugs") == {"after death or the end of follow-up": 1}
    assert dropped(study, "measurements") == {
        "a mark for a missing value": 2,
        "a result that is no number": 1,
        "an impossible value": 1,
    }


def test_a_model_reads_groups_thinned_and_in_one_unit_as_known_at_the_cutoff(study):
    assert inputs(study) == [
        ("a", "drug:atc:C10AA", "2010-01-04", None),
        ("a", "drug:atc:C10AA", "2010-01-20", None),
        ("a", "drug:atc:C10AA", "2010-03-01", None),
        ("a", "drug:bnf:021202", "2016-01-01", None),
        ("a", "measurement:local:bmi [kg/m2]", "2005-01-01", 31.5),
        ("a", "measurement:local:sbp [mmHg]", "2018-01-01", 125),
        ("a", "measurement:loinc:2085-9 [mmol/L]", "2005-01-01", 1.5),
        ("a", "measurement:loinc:2085-9 [mmol/L]", "2012-01-01", 1),
        ("a", "procedure:opcs4:K40", "2011-01-01", None),
        ("b", "measurement:local:ferritin [ug/L]", "2012-01-09", 7.5),
        ("b", "measurement:loinc:2085-9", "2012-01-01", 50),
        ("c", "measurement:local:bmi [kg/m2]", "2005-01-01", 22),
    ]


def test_bmi_as_a_number_gives_its_level(study):
    assert table(study, "people").sort("person_id")["bmi"].to_list() == ["high", "mid", "low"]


def test_what_was_done_to_values_is_told(study):
    notes = " ".join(
        note for name in ("raw_diagnoses", "measurements") for note in manifest(study, f"c/{name}")["notes"]
    )
    for told in ("1 values of value are limits", "1 values of value have a decimal comma", "of sbp", "stay apart"):
        assert told in notes
    counts = table(study, "quality_profile").group_by("measure").agg(pl.sum("count"))
    wanted = {"drugs kept": 4, "no drugs": 2, "measurements kept": 10, "values that models read in another unit": 1}
    assert wanted.items() <= dict(counts.rows()).items()


def series(kind, system, code, value="", unit="", years=range(2006, 2016)):
    days = (f"{year}-{month:02}-{day:02}" for year in years for month in range(1, 13) for day in (1, 9, 17, 25))
    return "".join(f"c,{kind},{system},{code},{day},,{value},{unit}\n" for day in days)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (series("measurement", "loinc", "2085-9", 55, "mmol/L"), "impossible values of hdl.*unit"),
        (
            "".join(series("measurement", "", "x", v) for v in ("1.2 mmol/L", "(2.5)", "2.5-", "2+", "3-5")),
            "cannot be read: 1,440",
        ),
        (series("", "", "B12", 300, "pmol/L") + series("", "", "A10BA02"), "an unknown kind: 960"),
        (series("drug", "atc", "A10BA02").replace("c,drug", "z,drug"), "drugs is refused.*unknown person"),
    ],
    ids=["wrong unit", "unit in the value", "no kind", "strangers"],
)
def test_faulty_records_are_refused(tmp_path, more, cause):
    with pytest.raises(InputError, match=rf"events\.csv: .*{cause}"):
        build(study_with(tmp_path, EVENTS + more), select=["people"])


def test_a_refresh_thins_repeats_refuses_drift_and_applies_withdrawals(study, tmp_path):
    drugs, values = series("drug", "atc", "N02BE01"), series("measurement", "", "iron", 20)
    build(longer := study_with(tmp_path, EVENTS + drugs + values), select=["input_records"])
    given = [date.fromisoformat(line.split(",")[4]) for line in drugs.split()]
    firsts = {(day - BORN).days // 30: str(day) for day in reversed(given)}
    assert [row[2] for row in inputs(longer) if row[1] == "drug:atc:N02BE"] == sorted(firsts.values())
    assert set(inputs(study)) < set(inputs(longer))

    fewer = series("drug", "atc", "N02BE01", years=range(2008, 2016))
    write_files(tmp_path / "extract", {"events.csv": EVENTS + fewer + series("measurement", "", "iron", 112)})
    with pytest.raises(RefusedError) as refusal:
        build(longer, select=["people"])
    assert {name: [(m.name.split(": ")[-1], m.count) for m in of] for name, of in refusal.value.failures.items()} == {
        "drugs": [("years whose count of drugs changed by over a fifth", 2)],
        "measurements": [("measurements whose past values changed by over half", 1)],
    }

    write_files(tmp_path, {"gone.csv": "person_id\nc\n"})
    tidy_store(load_study(study_with(tmp_path, withdrawals="gone.csv")))
    for name in ("raw_records", "drugs", "measurements", "input_records"):
        assert set(table(longer, name)["person_id"]) <= {"a", "b"}


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "0,25", "1,200", "1.200", "1.200,5", "< 0,1"], [1.5, 0.25, 1.2, 1200, 1200.5, 0.1]),
        (["1.5", "1,200", "1.200", "1,200.5", ">=60", "\N{MINUS SIGN}2"], [1.5, 1200, 1.2, 1200.5, 60, -2]),
        (["1,200", "1.200", "neg", "2+", "3-5", "inf"], [None, 1.2, None, None, None, None]),
        (["1,200", "950"], [None, 950]),
    ],
    ids=["commas", "points", "unsettled", "lone"],
)
def test_results_are_read_by_the_decimal_mark_of_their_column(tmp_path, cells, values):
    rows = "".join(f'{number},x,2016-03-04,"{cell}"\n' for number, cell in enumerate(cells))
    study = study_of(tmp_path, {"a.csv": f"person_id,code,date,value\n{rows}"})
    assert [value for _, value in loaded(study, EVENTS_FILE, "person_id", "value")] == values


def test_an_empty_table_of_records_is_no_part_of_a_models_recipe(study):
    """Else a model of a release that had no such table would be trained again."""
    plan = Plan(load_study(study))
    training = plan.step_of[Key("c", "delphi", "2018-01-01")]
    filled, empty = Key("c", "input_records", "2018-01-01"), Key("c", "centres")
    recipe = recipe_of(plan.store, replace(training, inputs=(filled, empty)))
    assert table(study, "centres").is_empty()
    assert list(recipe.inputs) == [str(filled)]
