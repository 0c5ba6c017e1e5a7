"""Column names, titles and labels against UK Biobank's own dictionary."""

import csv
import re

import pytest
from studies import write_csv, write_study

from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.steps import delivery_of
from lifecourse.assets.extract.ukb.biomarkers import BIOMARKERS
from lifecourse.assets.extract.ukb.fields import FIELDS, first_occurrence_codes
from lifecourse.assets.extract.ukb.kinds import MAIN, column_named
from lifecourse.assets.extract.ukb.review import review
from lifecourse.assets.study import load_study

# Of the biomarkers, the samples have those that clinical scores and the Delphi paper use.
_SAMPLED = {50, 93, 4080, 21001, 21002, 30020, 30040, 30500, 30510, 30600, 30610, 30620, 30690, 30700, 30730, 30740}
NOT_IN_SAMPLES = {41271, 41281, *BIOMARKERS} - _SAMPLED - {30750, 30760, 30780, 30840, 30860}


def sample(shared_data, name):
    with (shared_data / "ukb-dummy" / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t" if name.endswith("tsv") else ","))


def address(name):
    column = column_named(name)
    return f"{column.field}-{column.instance}.{column.slot}"


def reviewed(folder, header, **settings):
    write_csv(folder / "extract" / "main.csv", [header])
    study = load_study(write_study(folder, {"ukb": {"source": "ukb", "path": "extract", **settings}}))
    return " ".join(review(study.cohorts["ukb"], delivery_of(study, "ukb")))


def test_the_field_rule_gives_every_first_occurrence_of_the_showcase(shared_data):
    fields = sample(shared_data, "showcase_fields.tsv")
    dates = {int(f["field_id"]): m[1] for f in fields if (m := re.match(r"Date (\w\d\d) first reported", f["title"]))}
    assert len(dates) == 1_165
    assert first_occurrence_codes() == dates
    for field in fields:
        if int(field["field_id"]) >= 130_000:
            assert column_named(field["title"]).field == int(field["field_id"])


def test_titles_and_labels_are_those_of_the_showcase(shared_data):
    showcase = {int(field["field_id"]): field for field in sample(shared_data, "showcase_fields.tsv")}
    codings, compared = sample(shared_data, "codings.tsv"), 0
    for number in FIELDS.keys() - NOT_IN_SAMPLES:
        field = FIELDS[number]
        assert field.title == showcase[number]["title"]
        assert (field.kind == "choices") == (showcase[number]["value_type"] == "22" and number != 41270)
        labels = {
            int(c["coding"]): c["meaning"] for c in codings if c["encoding_id"] == showcase[number]["encoding_id"]
        }
        assert labels.items() <= field.coding.items()
        compared += len(labels)
    assert compared == 181
    assert {number for number, field in showcase.items() if field["main_category"] == "301"} <= set(FIELDS)


def test_a_platform_name_and_its_title_are_one_column(shared_data):
    columns = sample(shared_data, "rap_columns.csv")
    by_name, by_title = (MAIN.match([column[key] for column in columns]).columns for key in ("id", "title"))
    assert by_name == by_title
    assert MAIN.match([f"participant.{column['id']}" for column in columns]).columns == by_name
    assert {column.field for column in list(by_name.values())[1:] if column.field < 130_000} == set(FIELDS) - {
        189,
        *NOT_IN_SAMPLES,
    }
    for column in columns[1:]:
        parts = {part[0]: int(part[1:]) for part in column["id"].split("_")}
        named = column_named(column["id"])
        assert (named.field, named.instance, named.slot) == (parts["p"], parts.get("i", 0), parts.get("a", 0))


def test_an_older_basket_is_recognised_and_its_gaps_are_told(shared_data, tmp_path):
    header = next(csv.reader((shared_data / "ukb-dummy" / "ukbconv_header.csv").read_text().splitlines()))
    assert list(map(address, header[1:])) == header[1:]
    gaps = reviewed(tmp_path, header)
    assert "1,127 of the 1,165" in gaps
    assert "QRISK3" not in gaps  # it has the older Townsend field


@pytest.mark.parametrize(
    "name",
    [
        *("f.4080.0.1", "4080-0.1", "X4080.0.1", "p4080_i0_a1", "participant.p4080_i0_a1", "n_4080_0_1", "F.4080.0.1"),
        "P4080 I0 A1",
        "systolic_blood_pressure_automated_reading_f4080_0_1",
        "Systolic blood pressure, automated reading | Instance 0 | Array 1",
        "Systolic.blood.pressure..automated.reading...Instance.0...Array.1",
    ],
)
def test_spellings_of_a_column(name):
    assert address(name) == "4080-0.1"


@pytest.mark.parametrize(
    "header", [["eid", "sex", "weight"], ["p31", "Sex"], ["eid", "p1239_i1"], ["eid", "date_of_death"]]
)
def test_other_files_are_no_main_table(header):
    assert MAIN.match(header) is None


def test_the_review_names_what_each_missing_field_rules_out(shared_data, tmp_path):
    whole = [column["id"] for column in sample(shared_data, "rap_columns.csv") if not column["id"].startswith("p412")]
    assert reviewed(tmp_path / "whole", whole) == ""
    gaps = reviewed(tmp_path / "less", [name for name in whole if not name.startswith(("p30700", "p1558", "p191"))])
    assert "PREVENT (30700); the alcohol token (1558)." in gaps
    assert "field 191" in gaps
    assert "SCORE2" not in gaps


@pytest.mark.parametrize(
    ("header", "settings", "message"),
    [
        ("p31 p34 p131286", {}, "no column eid"),
        ("eid p34 p131286", {}, r"no field 31 \(Sex\)"),
        ("eid p31 p131286", {}, "no field 34"),
        ("eid p31 p34 p53_i0 p131287", {}, "no field of diagnoses"),
        ("eid p31 p34 p41270 p41280_a0", {"diagnoses": "cancers"}, 'Add "hospital" to the setting diagnoses'),
        ("eid p31 p34 p40006_i0", {}, "no field 40005"),
        ("eid p31 31-0.0 p34 p131286", {}, "p31 and 31-0.0 are one field"),
        (
            "eid p31 p34 p131286",
            {
                "follow_up_end": "2022-12-31",
                "register_ends": {"cancer": {"england": "2020-12-31", "scotland": "2021-11-30", "wales": "2016-12-31"}},
            },
            "no field 54",
        ),
    ],
)
def test_headers_that_are_refused(tmp_path, header, settings, message):
    with pytest.raises(InputError, match=message):
        reviewed(tmp_path, header.split(), **settings)
