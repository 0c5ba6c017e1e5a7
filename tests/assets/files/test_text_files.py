import bz2
import gzip
import io
import lzma
import re
import zipfile
from datetime import date, datetime

import pyarrow as pa
import pytest
from small_files import loaded, study_of

from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.events.kinds import EVENTS_FILE
from lifecourse.assets.extract.mimic.source import TRANSFERS
from lifecourse.assets.files.headers import MAX_COLUMNS
from lifecourse.assets.files.text import MAX_LINE_BYTES

HEADER = "person_id,code,date\n"
BODY = "0071001,I21.9,2010-04-17\n0071002,E11,2005-02-03\n7100500,C44,2012-12-25\n"
CLEAN = HEADER + BODY
ROWS = [
    ("0071001", "I21.9", date(2010, 4, 17)),
    ("0071002", "E11", date(2005, 2, 3)),
    ("7100500", "C44", date(2012, 12, 25)),
]
LONG = HEADER + "".join(f"{7100000 + 7 * n * n % 90001},I10,2010-04-{10 + n % 19}\n" for n in range(30_000))


def read(folder, content, name="events.csv", **settings):
    return loaded(study_of(folder, {name: content}, **settings), EVENTS_FILE, "person_id", "code", "date")


def dated(spelling):
    return HEADER + "".join(f'{person},{code},"{spelling(day)}"\n' for person, code, day in ROWS)


def each_cell(form):
    return re.sub(r"[^,\n]+", lambda cell: form.format(cell[0]), CLEAN)


def zipped(content, name="inner/events.csv"):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
        archive.writestr("__MACOSX/._events.csv", b"\0\5\x16")
    return packed.getvalue()


PACKERS = {
    "events.csv.gz": gzip.compress,
    "events.csv.bz2": bz2.compress,
    "events.csv.xz": lzma.compress,
    "events.csv.zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "delivery.ZIP": zipped,
}

SAME = {
    **{f"separator {mark!r}": CLEAN.replace(",", mark) for mark in ";\t|"},
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "header in words": "Person ID,CODE, Date \n" + BODY,
    "title": "Events, 2024\n\nsep=,\n" + CLEAN,
    "title with an open quote": 'The 12" export\n"of 2024\n' + CLEAN,
    "title over two lines": '"Events\nof 2024",,\n' + CLEAN,
    "empty rows": HEADER + ",,\n\n  \n" + BODY + ",,\n\n\x1a",
    "blanks": each_cell("  {} "),
    "tabs and no-break spaces": each_cell("\t{}\N{NO-BREAK SPACE}\u200b"),
    "quotes after blanks": each_cell('  "{}"'),
    "separator at the end": CLEAN.replace("\n", ",\n"),
    "ids guarded for a spreadsheet": re.sub(r"(\d{7})", r'="\1"', CLEAN),
    "id as a float": CLEAN.replace("7100500", "7100500.0"),
    "cell over several lines": "note," + HEADER + "".join(f'"a\n1,""b"",\r\nc",{line}\n' for line in BODY.split()),
    "column name over two lines": '"doctor\'s\nnote",' + HEADER + "".join(f"x,{line}\n" for line in BODY.split()),
    "other bytes in a column that is not read": CLEAN.replace("\n", ",sæd\n").encode("cp1252"),
    **{
        spelling: dated(lambda day, spelling=spelling: day.strftime(spelling))
        for spelling in ("%d/%m/%Y", "%m/%d/%Y 11:30 PM", "%d.%m.%Y", "%Y%m%d", "%d%b%Y:00:00:00", "%B %d, %Y")
    },
    "zone": dated(lambda day: f"{day}T23:30:00-05:00"),
}


@pytest.mark.parametrize("variant", SAME)
def test_ordinary_variants_give_the_same_rows(tmp_path, variant):
    assert read(tmp_path, SAME[variant]) == ROWS


@pytest.mark.parametrize("name", PACKERS)
def test_packed_files_are_read_and_refused_when_cut(tmp_path, name):
    assert read(tmp_path / "whole", PACKERS[name](("Title\n" + CLEAN).encode()), name) == ROWS
    with pytest.raises(InputError, match="damaged, cut off"):
        read(tmp_path / "cut", PACKERS[name](LONG.encode())[:-5], name)


def test_a_gzip_file_with_a_wrong_sum_is_refused(tmp_path):
    packed = gzip.compress(LONG.encode())
    with pytest.raises(InputError, match="damaged"):
        read(tmp_path, packed[:-8] + b"\1\2\3\4" + packed[-4:], "events.csv.gz")


@pytest.mark.parametrize("folder", ["a [1]", "it's", "year=2020", "æ 日本 {x}"])
def test_any_name_of_a_folder(tmp_path, folder):
    assert read(tmp_path / folder, CLEAN, f"{folder}/{folder}.csv") == ROWS


def test_r_writes_round_ids_with_an_exponent(tmp_path):
    assert [row[0] for row in read(tmp_path, HEADER + "7e+06,I10,2010-01-01\n")] == ["7000000"]


@pytest.mark.parametrize(
    ("content", "setting", "value"),
    [
        (CLEAN.encode("utf-16"), "encoding", "utf-16"),
        (dated(lambda day: (day - date(1899, 12, 30)).days), "day_numbers", "excel"),
        (dated(lambda day: (day - date(1960, 1, 1)).days), "day_numbers", "sas"),
        (dated(lambda day: (day - date(1960, 1, 1)).days * 86_400 + 80_000), "day_numbers", "sas"),
    ],
)
def test_what_is_ambiguous_names_the_setting_that_mends_it(tmp_path, content, setting, value):
    with pytest.raises(InputError, match=f"setting {setting}"):
        read(tmp_path, content)
    assert read(tmp_path, content, **{setting: value}) == ROWS


def test_day_and_month_are_never_guessed(tmp_path):
    content = HEADER + "1,I10,03/02/2005\n"
    with pytest.raises(InputError, match="date_order"):
        read(tmp_path, content)
    assert read(tmp_path, content, date_order="Day first")[0][2] == date(2005, 2, 3)
    assert read(tmp_path, content, date_order="month-first")[0][2] == date(2005, 3, 2)
    with pytest.raises(InputError, match="against the setting date_order"):
        read(tmp_path, content + "1,I10,25/12/2005\n", date_order="month-first")


def test_day_numbers_of_the_other_program_are_refused(tmp_path):
    with pytest.raises(InputError, match='do not fit day_numbers = "sas"'):
        read(tmp_path, dated(lambda day: (day - date(1899, 12, 30)).days), day_numbers="sas")
    with pytest.raises(InputError, match='do not fit day_numbers = "excel"'):
        read(tmp_path, HEADER + "1,I10,-3000\n", day_numbers="excel")


def test_lost_zeros_are_restored_by_the_setting(tmp_path):
    assert read(tmp_path, CLEAN.replace("007", "7"), id_digits=7) == ROWS


def test_a_byte_order_mark_does_no_harm_under_another_encoding(tmp_path):
    assert read(tmp_path, "\ufeff" + CLEAN, encoding="cp1252") == ROWS


def test_the_time_of_day_survives_its_spelling(tmp_path):
    spellings = ["2180-07-23 18:00:00+02:00", "7/23/2180 6:00 PM", "23JUL2180:18:00:00", "102474.75", "21800723180000"]
    lines = "".join(f"1,2,Ward,{spelling},\n" for spelling in spellings)
    files = {"transfers.csv": "subject_id,hadm_id,careunit,intime,outtime\n" + lines}
    study = study_of(tmp_path, files, "mimic", day_numbers="excel")
    assert loaded(study, TRANSFERS, "intime") == [(datetime(2180, 7, 23, 18),)] * len(spellings)


ID_LAST = "code,date,person_id\n" + "".join(f"I10,2010-04-17,{7100500 + n}\n" for n in range(12))
REFUSED = {
    "cut between cells": (CLEAN + "7100600,I1", "line 5 has 2 cells"),
    "cut in a date": (CLEAN[:-2], "seems cut off"),
    "cut in an id": (ID_LAST[:-3], "seems cut off"),
    "cut in a quoted cell": (CLEAN + '7100600,I10,"2010-', "cut off"),
    "cut and filled with zero bytes": (LONG + "\0" * 50, "cut off"),
    "a quote that never closes": (HEADER + '7100600,"I10,2010-01-01\n' + BODY, "line 2 never closes"),
    "a cell too many": (CLEAN + "7100600,I21,9,2010-01-01\n", "line 5 has 4 cells"),
    "no id column": (CLEAN.replace("person_id", "who"), "no column person_id"),
    "no header": (BODY, "no file of events.*events.csv"),
    "no rows": (HEADER + ",,\n", "no rows"),
    "empty": ("", "is empty"),
    "no text": (b"PK\3\4\0\0\x08" * 9, "not what its ending says"),
    "a column twice": (CLEAN.replace("\n", ",Date\n"), "twice"),
    "ids that lost digits": (CLEAN.replace("7100500", "7.1005E+11"), "lost digits"),
    "years of two digits": (dated(lambda day: f"{day:%d/%m/%y}"), "either century"),
    "both orders": (HEADER + "7100500,I10,25/12/2005\n7100500,I10,12/25/2005\n", "day first and others the month"),
    "too many columns": (HEADER.strip() + ",x" * MAX_COLUMNS + "\n", "limit is 50,000"),
    "a header too long": ("x" * MAX_LINE_BYTES + CLEAN, "line 1 is longer than the limit"),
    "a row too long": (CLEAN + "7100600," + "x" * MAX_LINE_BYTES + ",2010-01-01\n", "line 5 is longer than the limit"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_fault_is_told_by_file_and_cause_with_no_id(tmp_path, fault):
    content, cause = REFUSED[fault]
    with pytest.raises(InputError, match=cause) as refusal:
        read(tmp_path, content)
    message = str(refusal.value).replace(str(tmp_path), "")
    assert "events.csv" in message
    assert not re.search(r"71\d{3}|I10|I21", message)


def test_a_file_cut_before_it_was_packed_is_refused(tmp_path):
    with pytest.raises(InputError, match="seems cut off"):
        read(tmp_path, gzip.compress(LONG[:-2].encode()), "events.csv.gz")


@pytest.mark.parametrize("cut", range(2, len("7100500,C44,2012-12-25") + 1))
def test_a_cut_at_any_byte_of_the_last_row_is_refused(tmp_path, cut):
    with pytest.raises(InputError, match="cut off"):
        read(tmp_path, (HEADER + BODY * 4)[:-cut])
