"""The recipes of `lifecourse init` on their public samples, against counts made with the csv module."""

import csv
import gzip
import re
import shutil
from collections import Counter
from datetime import date, datetime, timedelta

import polars as pl
import pytest
from commands import fail, succeed
from studies import build, dropped, table, write_csv

from lifecourse.assets.errors import InputError


def rows_of(folder, pattern, delimiter=","):
    rows = []
    for path in sorted(folder.glob(pattern)):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8", newline="") as file:
            rows += csv.DictReader(file, delimiter=delimiter)
    return rows


def start(folder, recipe, sample):
    succeed("init", folder, "--recipe", recipe)
    shutil.copytree(sample, folder / "extract", copy_function=shutil.copyfile)
    (folder / "extract").chmod(0o755)
    return folder / "study.toml"


def accept_any_loss(study, settings=""):
    study.write_text(f"{study.read_text()}{settings}\n[quality]\nmax_unusable_share = 1\nmin_recording_share = 0\n")


def test_init_overwrites_nothing_and_knows_its_recipes(tmp_path):
    (tmp_path / "events.sql").write_text("mine")
    assert "there is a query already" in fail("init", tmp_path, "--recipe", "nafld")
    assert [path.name for path in tmp_path.iterdir()] == ["events.sql"]
    assert "Choose from cprd-aurum, nafld, sweden" in fail("init", tmp_path, "--recipe", "cprd-gold")


def test_nafld(tmp_path, shared_data):
    study = start(tmp_path, "nafld", shared_data / "nafld")
    build(study, select=["people"])
    people, tests, events = (rows_of(shared_data / "nafld", f"nafld{n}.csv.gz") for n in (1, 2, 3))
    index = date(2000, 1, 1)

    read = {row["person_id"]: row for row in table(study, "people").to_dicts()}
    assert len(read) == len(people) == 17_549
    for person in people:
        row, last_day = read[person["id"]], index + timedelta(int(person["futime"]))
        assert (row["entry_date"], row["exit_date"]) == (index, last_day)
        assert row["death_date"] == (last_day if person["status"] == "1" else None)
        assert (row["sex"] == "male") == (person["male"] == "1")
        assert (index - row["birth_date"]).days // 365.25 == int(person["age"])

    raw = table(study, "raw_diagnoses")
    assert len(raw) == len(events) and not raw["code"].null_count()
    at_index = table(study, "diagnoses").filter(code="K760", date=index)
    assert set(at_index["person_id"]) == {row["id"] for row in events if (row["event"], row["days"]) == ("nafld", "0")}
    given = {
        name: [float(row["value"]) for row in tests if row["test"] == name] for name in ("hdl", "sbp", "smoke", "fib4")
    }
    given["bmi"] = [float(person["bmi"]) for person in people if person["bmi"] not in ("", "NA")]
    totals = table(study, "raw_records").group_by("code").agg(pl.len(), pl.sum("value")).rows()
    assert {code: (n, total) for code, n, total in totals} == {
        name: (len(values), pytest.approx(sum(values))) for name, values in given.items()
    }
    assert table(study, "coverage").is_empty()


def test_cprd_aurum_is_refused_for_its_random_dates_and_read_with_sound_ones(tmp_path, shared_data):
    study, sample = start(tmp_path, "cprd-aurum", shared_data / "cprd-aurum"), shared_data / "cprd-aurum"
    with pytest.raises(InputError, match="death or entry before birth"):
        build(study, select=["people"])

    for path in (tmp_path / "extract").glob("*_p[ar]*.txt"):
        rows = pl.read_csv(path, separator="\t", infer_schema=False)
        sound = {
            "yob": "1899",
            "regstartdate": "02/01/1900",
            "regenddate": "NA",
            "cprd_ddate": "NA",
            "lcd": "01/02/2001",
        }
        rows = rows.with_columns(pl.lit(text).alias(name) for name, text in sound.items() if name in rows)
        rows.write_csv(path, separator="\t")
    accept_any_loss(study)
    build(study, until="extract")

    def day(text):
        return datetime.strptime(text, "%d/%m/%Y").date()

    kept = {row["patid"] for row in rows_of(sample, "*_patient_*", "\t") if row["acceptable"] == "1"}
    assert set(table(study, "people")["person_id", "exit_date"].rows()) == {(id, date(2001, 2, 1)) for id in kept}
    assert dropped(study, "raw_people") == {"not of research quality": 12 - len(kept)}
    names = {row["medcodeid"]: name for name in ("bmi", "sbp") for row in rows_of(sample, f"edh_{name}_*")}
    seen = [row for row in rows_of(sample, "*_observation_*", "\t") if row["patid"] in kept and row["obstypeid"] != "4"]
    assert Counter(table(study, "diagnoses")["person_id", "code", "date", "known_date"].rows()) == Counter(
        (
            row["patid"],
            f"medcodeid:{row['medcodeid']}",
            day(row["obsdate"]),
            max(day(row["obsdate"]), day(row["enterdate"])),
        )
        for row in seen
        if row["medcodeid"] not in names
    )
    assert any(len(row["medcodeid"]) > 16 for row in seen)
    measured = Counter((names[row["medcodeid"]], float(row["value"])) for row in seen if row["medcodeid"] in names)
    assert measured == Counter(table(study, "raw_records").filter(kind="measurement")["code", "value"].rows())
    assert measured
    assert Counter(table(study, "drugs")["person_id", "code", "date"].rows()) == Counter(
        (row["patid"], row["prodcodeid"], day(row["issuedate"]))
        for row in rows_of(sample, "*_drugissue_*", "\t")
        if row["patid"] in kept
    )


def test_sweden_is_refused_for_its_lack_of_sex_and_read_with_one(tmp_path, shared_data):
    study, sample = start(tmp_path, "sweden", shared_data / "sweden"), shared_data / "sweden"
    assert 'column "kon" not found' in fail("check", study)

    people = rows_of(sample, "fake_demographics.csv")
    write_csv(tmp_path / "extract/fake_demographics.csv", [{**row, "kon": 1 + int(row["lopnr"]) % 2} for row in people])
    accept_any_loss(study, "follow_up_end = 2022-12-31")
    build(study, select=["people"])

    def from_r(days):
        return date(1970, 1, 1) + timedelta(float(days))

    read = {row["person_id"]: row for row in table(study, "raw_people").to_dicts()}
    assert {id: row["birth_date"].year for id, row in read.items()} == {
        p["lopnr"]: int(p["fodelseman"]) for p in people
    }
    deaths = rows_of(sample, "fake_cod.csv")
    days = set(table(study, "raw_people")["person_id", "death_date"].rows())
    assert {(row["lopnr"], from_r(row["dodsdat"])) for row in deaths} <= days
    assert {id for id, row in read.items() if row["death_date"]} == {
        row["lopnr"] for row in (*deaths, *(person for person in people if person["DodDatum"]))
    }

    stays = rows_of(sample, "fake_diagnoses.csv")
    coded = [(stay, code) for stay in stays for name, code in stay.items() if code and re.match("H?DIA|EKOD", name)]
    raw = table(study, "raw_diagnoses").filter(pl.col("source") != "death")
    # The query reads INDATUMA, so INDATUM is a second witness.
    assert Counter(raw["person_id", "date"].rows()) == Counter(
        (stay["LopNr"], from_r(stay["INDATUM"])) for stay, _ in coded
    )
    assert Counter(raw.filter(pl.col("date").dt.year() >= 1997, ~pl.col("code").str.contains(":"))["code"]) == Counter(
        code for stay, code in coded if int(stay["AR"]) >= 1997 and code[0].isalpha()
    )
    records = table(study, "raw_records")
    assert Counter(records.filter(kind="procedure")["code"]) == Counter(stay["OP"] for stay in stays if stay["OP"])
    assert Counter(records.filter(kind="drug")["person_id", "code", "date"].rows()) == Counter(
        (row["p444_lopnr_personnr"], row["ATC"], from_r(row["EDATUM"]))
        for row in rows_of(sample, "fake_prescriptions.csv")
    )
