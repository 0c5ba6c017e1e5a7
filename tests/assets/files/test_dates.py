"""Dates that are partial, unreadable, counted from some day, or stored in another zone."""

from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from small_files import loaded, study_of

from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.denmark.kinds import DOD, DODSAASG, LPR2
from lifecourse.assets.extract.events.kinds import EVENTS_FILE, PEOPLE_FILE
from lifecourse.assets.extract.mimic.source import PATIENTS

# A header, and a row with a place for the date.
TABLES = {
    "events": (EVENTS_FILE, "date", "person_id,code,date", "{},I10,{}"),
    "denmark": (LPR2.contacts, "start_date", "pnr,recnum,d_inddto", "{},1,{}"),
    "mimic": (PATIENTS, "dod", "subject_id,gender,anchor_age,anchor_year,dod", "{},F,50,2150,{}"),
}


def read(folder, source, texts, name="a.csv", **settings):
    kind, field, header, row = TABLES[source]
    content = "\n".join([header, *(row.format(100 + number, text) for number, text in enumerate(texts)), ""])
    return [day for _, day in loaded(study_of(folder, {name: content}, source, **settings), kind, "person_id", field)]


@pytest.mark.parametrize("source", TABLES)
def test_a_month_or_a_year_stands_for_its_middle(tmp_path, source):
    months = [
        "20210400",
        "2021-04",
        "2021-04-00",
        "04/2021",
        "04.2021",
        "00/04/2021",
        "Apr 2021",
        "UN-APR-2021",
        "202104",
    ]
    years = ["2021", "2021.0", "20210000", "2021-XX-XX"]
    assert read(tmp_path, source, months + years) == [date(2021, 4, 15)] * len(months) + [date(2021, 7, 1)] * len(years)


def test_a_birth_is_on_the_first_of_its_month(tmp_path):
    study = study_of(tmp_path, {"a.csv": "person_id,sex,birth_date\n1,F,1950-03\n2,M,1950\n"})
    assert loaded(study, PEOPLE_FILE, "birth_date") == [(date(1950, 3, 1),), (date(1950, 7, 1),)]


@pytest.mark.parametrize("source", TABLES)
def test_one_unreadable_date_in_a_hundred_is_refused(tmp_path, source):
    with pytest.raises(InputError, match=r"unreadable values of .* in a\.csv: 1 of 100"):
        read(tmp_path, source, ["2020-01-01"] * 99 + ["2021-13-45"])


@pytest.mark.parametrize(("source", "name"), [("denmark", "lpr_adm2017.csv"), ("events", "2017/events.csv")])
def test_the_year_of_a_file_shows_from_when_its_days_count(tmp_path, source, name):
    assert read(tmp_path, source, [17472], name) == [date(2017, 11, 2)]
    assert read(tmp_path, source, [21125], name) == [date(2017, 11, 2)]
    with pytest.raises(InputError, match='day_numbers = "r"'):
        read(tmp_path, source, [17472], name, day_numbers="sas")


def test_day_numbers_outside_the_years_of_a_register_are_refused(tmp_path):
    files = {"dodsaasg.csv": "pnr,d_dodsdato\n1,12000\n2,17472\n", "dod2017.csv": "pnr,doddato\n1,17472\n"}
    with pytest.raises(InputError, match=r'dodsaasg\.csv: .*day_numbers = "r"'):
        loaded(study_of(tmp_path, files, "denmark"), DODSAASG, "date")
    assert loaded(study_of(tmp_path, files, "denmark", day_numbers="R"), DODSAASG, "year(date)") == [(2002,), (2017,)]
    # DOD2017 holds all deaths up to 2017, so its name shows nothing.
    assert loaded(study_of(tmp_path, files, "denmark"), DOD, "date") == [(date(2007, 11, 2),)]


@pytest.mark.parametrize("source", ["events", "denmark"])
def test_local_midnight_that_was_stored_in_utc(tmp_path, source):
    winter, summer, days = "2016-03-03T23:00:00Z", "2016-07-03 22:00:00", [date(2016, 3, 4), date(2016, 7, 4)]
    assert read(tmp_path, source, [winter, summer]) == days
    with pytest.raises(InputError, match="setting time_zone"):
        read(tmp_path, source, [winter])
    assert read(tmp_path, source, [winter, "2016-07-03T22:10:00Z"], time_zone="Europe/Copenhagen") == days


def test_british_midnight_in_a_parquet_file(tmp_path):
    times = [datetime(2016, 3, 4, tzinfo=UTC), datetime(2016, 7, 3, 23, tzinfo=UTC)]
    study = study_of(tmp_path, {"README": ""})
    pq.write_table(pa.table({"person_id": [1, 2], "code": ["I10"] * 2, "date": times}), tmp_path / "extract/a.parquet")
    assert loaded(study, EVENTS_FILE, "date") == [(date(2016, 3, 4),), (date(2016, 7, 4),)]
