import gzip

import pytest
from small_files import loaded, study_of

from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.events.kinds import EVENTS_FILE
from lifecourse.assets.extract.steps import delivery_of
from lifecourse.assets.study import load_study

FIRST = "person_id,code,date\n7100500,I10,2010-04-17\n"
ROW = "7100600,E11,2005-02-03\n"


def delivery(folder, files, **settings):
    return delivery_of(load_study(study_of(folder, {"events_1.csv": FIRST, **files}, **settings)), "c")


def test_parts_may_differ_in_format_and_order_of_columns(tmp_path):
    files = {"a.csv": FIRST, "more/b.tsv.gz": gzip.compress(b"date\tcode\tperson_id\n03 Feb 2005\tE11\t7100600\n")}
    assert loaded(study_of(tmp_path, files), EVENTS_FILE, "person_id", "year(date)") == [
        ("7100500", 2010),
        ("7100600", 2005),
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("other.csv", "person_id,cod,date\n" + ROW, "no column code"),
        ("events_2.csv", "pnr,diag,dato\n" + ROW, "other column names"),
        ("other.csv", ROW, "no header"),
        ("xab", ROW, "no header"),
        ("events_1.csv.gz", gzip.compress(FIRST.encode()), "same table in another format"),
    ],
)
def test_a_part_that_would_be_lost_or_doubled_is_refused(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}.*setting ignore") as refusal:
        delivery(tmp_path, {name: content})
    assert "7100600" not in str(refusal.value)
    assert len(delivery(tmp_path, {}, ignore=name.upper()).found) == 1


@pytest.mark.parametrize("name", ["drugs.csv", "drugs.txt", "more.xlsx", "more.tar.gz", "more.csv.part", "more.rds"])
def test_what_may_be_data_and_is_not_read_is_named(tmp_path, name):
    assert name in delivery(tmp_path, {name: "drug,dose\naspirin,75\n"}).passed_over()


def test_an_empty_text_file_is_named(tmp_path):
    assert delivery(tmp_path, {"events_2.txt": ""}).passed_over() == " Not read, as they are empty: events_2.txt."


def test_papers_and_hidden_files_are_passed_over_without_a_word(tmp_path):
    files = {
        "README.txt": "These are the files that you asked for, with our thanks.\n",
        "guide.pdf": b"%PDF\0",
        "_SUCCESS": "",
        "_metadata": b"PAR1\0\0\0\0\0\1",
        "~$events.csv": "",
    }
    assert delivery(tmp_path, files).passed_over() == ""


@pytest.mark.parametrize("name", ["events_1 (1).csv", "events_1 - Copy.csv"])
def test_a_copy_counts_once_but_another_download_of_that_name_is_read(tmp_path, name):
    assert delivery(tmp_path / "same", {name: FIRST}).ignored == {name: "a copy of events_1.csv"}
    assert len(delivery(tmp_path / "other", {name: FIRST + ROW}).found) == 2
