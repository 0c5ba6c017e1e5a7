"""Two queries over made-up files: their views, their limits and their errors."""

import gzip
import zipfile
from dataclasses import replace
from datetime import date

import polars as pl
import pytest
from commands import succeed
from studies import build, dropped, table, write_csv, write_study

from lifecourse.assets.engine.database import connect
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.sql.queries import read_query
from lifecourse.assets.extract.sql.sandbox import write_results
from lifecourse.assets.files.kinds import ReadOptions
from lifecourse.assets.files.reader import Reader
from lifecourse.commands.check import check_study

PEOPLE = """SELECT id AS person_id, sex, born AS birth_date, NULL AS death_date,
    CASE WHEN consent = 'no' THEN 'no consent' END AS drop_reason
FROM patients; -- all of them
"""
EVENTS = "SELECT id AS person_id, dx AS code, day AS date FROM visits"
VISITS = ["id", "dx", "day"]


@pytest.fixture
def study(tmp_path):
    write_csv(
        tmp_path / "extract/Patients.csv",
        [
            ["ID", "Sex", "Born", "Consent"],
            ["007", "F", 1950, "yes"],
            ["008", "M", 1960, "NA"],
            ["009", "M", 1970, "no"],
        ],
    )
    write_csv(tmp_path / "extract/visits_1.csv", [VISITS, ["007", "I21.9", "31/12/2010"], ["009", "I10", "01/02/2011"]])
    (tmp_path / "people.sql").write_text(PEOPLE)
    (tmp_path / "events.sql").write_text(EVENTS)
    return write_study(tmp_path, {"c": {"source": "sql", "path": "extract", "follow_up_end": date(2020, 12, 31)}})


def refusal(study, events=EVENTS):
    (study.parent / "events.sql").write_text(events, encoding="utf-8")
    with pytest.raises(InputError) as error:
        check_study(study)
    return str(error.value)


def test_parts_in_any_format_are_one_view_and_only_what_is_read_is_in_the_recipe(study):
    extract = study.parent / "extract"
    pl.DataFrame({"day": [date(2012, 3, 4)], "id": ["008"], "dx": ["E11"]}).write_parquet(extract / "visits_2.parquet")
    (extract / "visits_3.csv.gz").write_bytes(
        gzip.compress(b"Visits, as exported\nid;dx;day\n;;\n008; J45 ;2013-05-06\n")
    )
    with zipfile.ZipFile(extract / "more.zip", "w") as archive:
        archive.writestr("visits_4.txt", "id\tdx\tday\n007\tK21\t20140708\n")
    write_csv(extract / "wards.csv", [["ward", "beds"], ["A", 1]])
    build(study, until="extract")

    assert table(study, "people").sort("person_id")["person_id", "sex", "birth_date"].rows() == [
        ("007", "female", date(1950, 7, 1)),
        ("008", "male", date(1960, 7, 1)),
    ]
    assert table(study, "diagnoses").sort("date")["person_id", "code", "date"].rows() == [
        ("007", "I219", date(2010, 12, 31)),
        ("008", "E11", date(2012, 3, 4)),
        ("008", "J45", date(2013, 5, 6)),
        ("007", "K21", date(2014, 7, 8)),
    ]
    assert dropped(study, "raw_people") == {"no consent": 1}
    assert dropped(study, "query of events") == {"person not in the cohort": 1}

    write_csv(extract / "wards.csv", [["ward", "beds"], ["A", 2]])
    assert not build(study, select=["people"])
    # Against the last extract, this would be drift.
    (study.parent / "events.sql").write_text(f"{EVENTS} WHERE dx = 'K21'")
    assert "diagnoses" in build(study, select=["diagnoses"])
    assert table(study, "diagnoses")["code"].to_list() == ["K21"]


@pytest.mark.parametrize("person_id", ["P100234", "ab-907", "patient10023", "fbde0a7c-aa1e-4b7f-9d3c-eb0c5f2a7d19"])
def test_check_prints_no_first_row_of_a_file_with_no_header(study, person_id):
    (patients,) = study.parent.rglob("Patients.csv")
    patients.with_name("cases.csv").write_text(f"{person_id},I21,F\n" * 3)
    said = succeed("check", study)
    assert "cases.csv" in said and person_id.lower() not in said.lower()


def test_check_lists_the_views_before_there_is_a_query(study, capsys):
    (study.parent / "people.sql").unlink()
    assert "people.sql: there is no such query" in refusal(study)
    assert "the view patients: Patients.csv\n    Reads ID, Sex, Born, Consent" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("events", "told"),
    [
        ("SELECT 'å' AS code,\n  id person_id oops FROM visits", "events.sql, line 2, column 16: syntax error"),
        (EVENTS.replace("dx", "\n icd"), 'events.sql, line 2, column 2: Referenced column "icd" not found'),
        (EVENTS.replace("visits", "vists"), "no table vists. Did you mean visits_1?"),
        (EVENTS.replace(" AS date", " AS dato"), "its column dato is none of those of events. Did you mean date?"),
        (EVENTS.replace(", day AS date", ""), "it gives no column date"),
        (EVENTS.replace("day AS", "current_date AS"), "current_date would give other rows on every run"),
        (f"{EVENTS} USING SAMPLE 50%", "a sample, or a LIMIT with no ORDER BY, would give other rows"),
        (f"{EVENTS} TABLESAMPLE 1", "a sample, or a LIMIT"),
        (f"{EVENTS} LIMIT 1", "a sample, or a LIMIT"),
        (f"{EVENTS} WHERE age(day::DATE) > INTERVAL 1 YEAR", "age would give other rows"),
        (f"{EVENTS} WHERE dx = 'none'", "it keeps no row"),
        (f"{EVENTS}; {EVENTS}", "it must be one SELECT"),
        (f"COPY ({EVENTS}) TO 'copy.csv'", "it must be one SELECT"),
        (f"WITH gone AS (DELETE FROM visits RETURNING *) {EVENTS}", "it must be one SELECT"),
        ("LOAD json", "it must be one SELECT"),
        (EVENTS.replace("visits", "read_csv('study.toml')"), "it cannot call read_csv"),
        (EVENTS.replace("visits", "'../study.toml'"), "the extract has no table ../study.toml"),
        (EVENTS.replace("dx AS", "\ndx::INTEGER AS"), "events.sql, line 2, column 3: a value cannot be converted"),
        (EVENTS.replace("day AS", "\nstrptime(day, '%Y') AS"), "line 2, column 1: a value does not fit the format"),
        (EVENTS.replace("dx AS", "error('unknown: ' || dx) AS"), "it fails on some row"),
        (EVENTS.replace("dx AS", "if(dx < 'J', error('Ask again.'), dx) AS"), "events.sql: Ask again."),
        (EVENTS.replace(" FROM", ", dx AS drop_reason FROM"), "must be a text that stands in the query"),
    ],
)
def test_a_faulty_query_is_refused_with_its_place_and_no_value(study, events, told):
    message = refusal(study, events)
    assert told in message
    assert not any(value in message.replace(str(study.parent), "") for value in ("007", "I21", "I10", "31/12"))


@pytest.mark.parametrize(
    ("events", "rows", "told"),
    [
        (EVENTS.replace("visits", "visits_1"), [VISITS, ["008", "I10", "2011-01-01"]], "another part of visits_1"),
        (EVENTS, [["id", "dx", "when"], ["008", "I10", "2011-01-01"]], "it has no column day, unlike other files"),
        (EVENTS, [["008", "I10", "2011-01-01"]], "has no header"),
        (EVENTS, [VISITS], "it has a header and no rows"),
    ],
)
def test_no_part_of_a_table_is_lost_without_a_word(study, events, rows, told):
    write_csv(study.parent / "extract/visits_2.csv", rows)
    message = refusal(study, events)
    assert "visits_2.csv" in message
    assert told in message


def test_the_database_of_the_queries_opens_no_other_file_whatever_the_parser_lets_through(study, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    unvetted = replace(read_query(tmp_path / "events.sql"), text=f"FROM read_text('{study}')")
    with connect(scratch, 1, 1) as db, pytest.raises(InputError, match="PermissionException"):
        write_results(Reader(db, scratch, ReadOptions()), {}, [unvetted], may_be_empty=False)
