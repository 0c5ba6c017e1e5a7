"""What `check` finds in headers and in a sample of rows."""

from datetime import date, timedelta

import pytest
from small_files import study_of
from studies import build, table

from lifecourse.assets.errors import InputError
from lifecourse.assets.files import reader
from lifecourse.commands.check import check_study

PEOPLE = "person_id,sex,birth_date,bmi\n71001,F,1950-01-01,low\n71002,M,1951-01-01,high\n"
# Sorted by date, from 2005 to 2021.
EVENTS = "person_id,code,date\n" + "".join(f"71001,I10,{date(2005, 1, 1) + timedelta(n // 3)}\n" for n in range(18_000))


def check(folder, people=PEOPLE, **settings):
    check_study(study_of(folder, {"people.csv": people, "events.csv": EVENTS}, **settings))


def test_the_suggested_lines_make_a_file_readable(tmp_path):
    files = {
        "patients.csv": "PatID,Gender,DOB,DOD,Smoker\n71001,2,1950-01-01,2020-01-01,never\n71002,1,1951-01-01,,daily\n",
        "visits.csv": "Exported 2024\npatient_id,DX1,DX2,Visit Date\n71001,I10,E11,2010-01-01\n",
    }
    study = study_of(tmp_path, files, follow_up_end=date(2022, 12, 31))

    def add(line):
        study.write_text(study.read_text().replace("[run]", f"{line}\n[run]"))

    with pytest.raises(InputError) as refusal:
        check_study(study)
    add(str(refusal.value).splitlines()[-1].replace(" }", ', smoking = "Smoker" }'))
    with pytest.raises(InputError, match=r"values of Gender .* values\.sex = \{ female = 2, male = 1 \}"):
        check_study(study)
    add('values.sex = { female = 2, male = 1 }\nvalues.smoking = { low = "Never", high = ["daily"] }')
    check_study(study)
    build(study, select=["diagnoses"])
    people = table(study, "people").sort("person_id").select("sex", "death_date", "smoking").rows()
    assert people == [("female", date(2020, 1, 1), "low"), ("male", None, "high")]
    assert sorted(table(study, "diagnoses")["code"]) == ["E11", "I10"]


def test_a_name_that_no_file_has_is_refused(tmp_path):
    with pytest.raises(InputError, match="column died_on, which the setting columns gives for death_date"):
        check(tmp_path, columns={"death_date": "died_on"})


def test_numbers_in_a_column_of_levels(tmp_path):
    with pytest.raises(InputError, match=r"people\.csv: .*bmi must be a number in kg/m2") as refusal:
        check(tmp_path, PEOPLE.replace("low", "2137.5").replace("high", "3120"))
    assert "2137.5" not in str(refusal.value)


def test_a_cut_off_before_the_records_is_refused(tmp_path):
    with pytest.raises(InputError, match="2004-01-01 leaves nothing to train on"):
        check(tmp_path, cutoffs=[date(2004, 1, 1)])


@pytest.mark.parametrize("whole_bytes", [10**6, 1000], ids=["read whole", "sampled"])
def test_cut_offs_near_either_end_are_told(tmp_path, capsys, monkeypatch, whole_bytes):
    monkeypatch.setattr(reader, "WHOLE_BYTES", whole_bytes)
    check(tmp_path, cutoffs=[date(2005, 3, 1), date(2018, 1, 1), date(2020, 1, 1)])
    early, late = (line for line in capsys.readouterr().out.splitlines() if "The cut-off" in line)
    assert "2005-03-01 is near the start" in early
    assert "2020-01-01 is too near the end" in late
    assert "June 2021" in late
