from datetime import date

import pytest
from small_files import study_of, write_files
from studies import build, content_hashes, manifest, table

from lifecourse.assets.errors import InputError

PEOPLE = """person_id,sex,birth_date,death_date,center,comment
7100001,F,1950-03-14,9999-12-31,Leeds  West,
7100002,male.,1948-11-02,2019-05-21,LEEDS WEST,
7100003,Female,1961-07-25,NA,Leeds West,
7100004,unknown,1955-01-05,,,
"""
EVENTS = "person_id,code,date\n7100001,i21.9,2010-04-17\n7100002,E11,2005-02-03\n7100003,C44.-,2012-12-25\n"


def events(folder, **settings):
    return study_of(folder, {"people.csv": PEOPLE, "events.csv": EVENTS}, follow_up_end=date(2022, 12, 31), **settings)


def notes(study):
    return " ".join(note for name in ("raw_people", "people") for note in manifest(study, f"c/{name}")["notes"])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    build(study := events(tmp_path_factory.mktemp("events")), select=["people"])
    return study


def test_values_as_people_write_them(study):
    assert table(study, "people").sort("person_id").select("sex", "exit_date", "centre").rows() == [
        ("female", date(2022, 12, 31), "Leeds West"),
        ("male", date(2019, 5, 21), "Leeds West"),
        ("female", date(2022, 12, 31), "Leeds West"),
    ]
    assert sorted(table(study, "diagnoses")["code"]) == ["C44", "E11", "I219"]


def test_what_was_not_understood_is_told(study):
    assert "1 with no sex" in notes(study)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("events.csv", EVENTS[:-9], "events.csv: .*cut off"),
        ("events.csv", EVENTS.replace("7100", "7200"), "events.csv: .*unknown person"),
        ("events.csv", EVENTS.replace(",i", ",4").replace(",E", ",2"), "events.csv: .*invalid code"),
        ("events.csv", EVENTS.replace(",20", ",19"), "events.csv: .*date before birth"),
        ("events.csv", EVENTS.replace("\n7", "\n07"), "setting id_digits"),
        (
            "people.csv",
            PEOPLE.replace(",F,", ",1,").replace("male.", "2"),
            "people.csv: .*which number or letter is which sex",
        ),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused_and_the_last_good_tables_stay(study, name, content, cause):
    before = content_hashes(study.parent / "out")
    write_files(study.parent / "extract", {name: content})
    with pytest.raises(InputError, match=cause) as refusal:
        build(study, select=["people"])
    events(study.parent)
    assert "0000" not in str(refusal.value)
    assert content_hashes(study.parent / "out") == before
    assert len(table(study, "diagnoses")) == 3


@pytest.mark.parametrize("listed", ["7100003\nP-7100001\n", "P-55\nP-56\n"])
def test_withdrawn_ids_that_can_never_match_are_refused(tmp_path, listed):
    write_files(tmp_path, {"w.csv": listed})
    with pytest.raises(InputError, match=r"w\.csv: .*would stay in") as refusal:
        build(events(tmp_path, withdrawals="w.csv"), select=["people"])
    assert "P-" not in str(refusal.value)


@pytest.mark.parametrize(
    ("listed", "left", "note"),
    [("Withdrawn\n07100003\n7100099\n", 2, "1 of the 2 withdrawn ids"), ("eid\n", 3, "holds no id")],
)
def test_withdrawn_ids_that_the_extract_lacks_are_told(tmp_path, listed, left, note):
    write_files(tmp_path, {"w.csv": listed})
    build(study := events(tmp_path, withdrawals="w.csv"), select=["people"])
    assert len(table(study, "people")) == left
    assert note in notes(study)
