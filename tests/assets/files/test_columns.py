"""Columns that change the meaning, cells of several codes, and R's row names."""

from datetime import date

import pytest
from small_files import loaded, study_of

from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.denmark.kinds import DOD, LPR2
from lifecourse.assets.extract.events.kinds import EVENTS_FILE, PEOPLE_FILE
from lifecourse.assets.extract.mimic.source import DIAGNOSES, PATIENTS

EVENT = ("events", EVENTS_FILE, "person_id,code,date", "71001,J189,2016-03-04")
PERSON = ("events", PEOPLE_FILE, "person_id,sex,birth_date", "71001,F,1950-01-01")
DEAD = ("events", PEOPLE_FILE, "person_id,sex,birth_date,death_date", "71001,F,1950-01-01,")
DANISH = ("denmark", LPR2.diagnoses, "recnum,c_diag", "1,DJ189")
DANISH_DEATH = ("denmark", DOD, "pnr,doddato", "71001,2020-01-01")
PATIENT = ("mimic", PATIENTS, "subject_id,gender,anchor_age,anchor_year", "71001,F,50,2150")
BILLED = ("mimic", DIAGNOSES, "subject_id,hadm_id,icd_code,icd_version", "71001,1,J189,10")


def read(folder, table, names, cells, *columns, **settings):
    source, kind, header, row = table
    study = study_of(folder, {"a.csv": f"{header},{names}\n{row},{cells}\n"}, source, **settings)
    return loaded(study, kind, *(columns or ["count(*)"]))


@pytest.mark.parametrize(
    ("table", "name", "cell"),
    [
        *((PERSON, name, "2021-04-03") for name in ("deth_date", "death_date_x", "dod", "exit_dat", "emigrated_on")),
        *((DEAD, name, "2021-04-03") for name in ("death_date.y", "death_date_ons", "date_of_death")),
        (PERSON, "sex.1", "M"),
        (PERSON, "status", "dead"),
        (EVENT, "date_2", "2018-01-01"),
        (EVENT, "discharge_date", "09/03/2016"),
        (EVENT, "code_y", "I10"),
        (EVENT, "icd9_code", "4019"),
        (EVENT, "code_type", "ICD-9"),
        (EVENT, "certainty", "ruled out"),
        (DANISH, "c_diagtype_x", "H"),
        (DANISH, "c_diagtyp", "H"),
        (DANISH_DEATH, "doddato_ny", "2019-01-01"),
        (PATIENT, "dod_x", "2151-01-01"),
        (BILLED, "icd_version (2)", "9"),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else value,
)
def test_a_column_that_may_change_the_meaning_is_named(tmp_path, table, name, cell):
    with pytest.raises(InputError, match=r"a\.csv: the column .* ignore_columns") as refusal:
        read(tmp_path, table, name, cell)
    assert f"the column {name} " in str(refusal.value)
    assert cell not in str(refusal.value).replace(str(tmp_path), "").split()


def test_the_setting_passes_over_such_a_column(tmp_path):
    assert read(tmp_path, EVENT, "date_2", "2018-01-01", "date", ignore_columns="Date 2") == [(date(2016, 3, 4),)]


@pytest.mark.parametrize(
    ("table", "names", "cells"),
    [
        (EVENT, "person_id.1,date_x,code_3,code_y", "71001,2016-03-04 00:00:00,J18,"),
        (EVENT, "code_description,postal_code,export_date,code_type,status", "Pneumonia,N16,2024-01-01,main,final"),
        (PERSON, "sex_label,birth_year,cause_of_death,smoking_status,age_at_death", "Female,1950,4109,never,71"),
        (PATIENT, "anchor_year_group", "2011 - 2013"),
    ],
    ids=range(4),
)
def test_columns_that_repeat_or_describe_do_no_harm(tmp_path, table, names, cells):
    assert read(tmp_path, table, names, cells) == [(1,)]


@pytest.mark.parametrize(
    ("table", "names", "cells", "codes"),
    [
        (EVENT, "code_2", "I10", ["I10", "J189"]),
        (EVENT, "code.1,code.2,secondary_code", ',"I10;E11",N179', ["E11", "I10", "J189", "N179"]),
        (DANISH, "c_diag2", "DI109", ["DI109", "DJ189"]),
        (BILLED, "icd_code_2", "I10", ["I10", "J189"]),
    ],
    ids=range(4),
)
def test_a_series_of_columns_of_codes_is_read(tmp_path, table, names, cells, codes):
    assert read(tmp_path, table, names, cells, "code") == [(code,) for code in codes]


CELLS = {
    "J189,I10": ["I10", "J189"],
    "||J189 ,I10X ||J189 ,N179": ["I10X", "J189", "N179"],
    "E11.2\N{DAGGER} N08.3*": ["E11.2", "N08.3"],
    "E11.2+N08.3": ["E11.2", "N08.3"],
    "['J189', 'I10']": ["I10", "J189"],
    "J189/I10;": ["I10", "J189"],
    "I21.-": ["I21.-"],
    "E53.8 Vitamin B12 deficiency": ["E53.8 Vitamin B12 deficiency"],
    "I21,9": ["I21,9"],
}


@pytest.mark.parametrize(
    ("source", "kind", "header"),
    [("events", EVENTS_FILE, "person_id,code,date"), ("denmark", LPR2.joined, "pnr,c_diag,d_inddto")],
    ids=["events", "denmark"],
)
def test_every_code_of_a_cell_is_read(tmp_path, source, kind, header):
    rows = "".join(f'{number},"{cell}",2016-03-04\n' for number, cell in enumerate(CELLS))
    expected = [(str(number), code) for number, codes in enumerate(CELLS.values()) for code in codes]
    assert loaded(study_of(tmp_path, {"a.csv": f"{header}\n{rows}"}, source), kind, "person_id", "code") == expected


@pytest.mark.parametrize(
    "content",
    [
        '"person_id" "code" "date" "note"\n"1" 71001 "I10" 2016-03-04 "a \\"b\\" c"\n"2" 71002 "E11" 2017-05-06 NA\n',
        '"person_id" "code" "date"\n71001 "I10" 2016-03-04\n71002 "E11" 2017-05-06\n',
        "person_id code date\n17 71001 I10 2016-03-04\n5 71002 E11 2017-05-06\n",
        "person_id\tcode\tdate\n1\t71001\tI10\t2016-03-04\n2\t71002\tE11\t2017-05-06\n",
        '"person_id","code","date","note"\n"1",71001,"I10",2016-03-04,\n"2",71002,"E11",2017-05-06,\n',
        "person_id,code,date\n71001,I10,2016-03-04,\n71002,E11,2017-05-06,\n",
    ],
    ids=["default", "no row names", "no quotes", "tabs", "last column empty", "a last separator and no row names"],
)
def test_files_of_write_table(tmp_path, content):
    rows = loaded(study_of(tmp_path, {"events.txt": content}), EVENTS_FILE, "person_id", "code", "date")
    assert rows == [("71001", "I10", date(2016, 3, 4)), ("71002", "E11", date(2017, 5, 6))]
