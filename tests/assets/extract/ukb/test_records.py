"""Hospital episodes, GP records and biomarkers. Everybody was born in March 1950 and recruited on 2008-05-06."""

import duckdb
import polars as pl
import pytest
from small_files import study_of
from studies import dropped, table
from true_records import records

from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.steps import delivery_of
from lifecourse.assets.extract.ukb.record_tables import CARE_TABLES, CAUSES, DEATHS
from lifecourse.assets.extract.ukb.review import review
from lifecourse.assets.study import load_study
from lifecourse.commands.check import check_study
from lifecourse.sql import query

I10, I10_SOURCE, I21, I21_SOURCE = "131286-0.0", "131287-0.0", "131298-0.0", "131299-0.0"
ILL = {I10: "2010-01-02"}
GP_CLINICAL = "eid data_provider event_dt read_2 read_3 value1 value2 value3"
GP_SCRIPTS = "eid data_provider issue_date read_2 bnf_code dmd_code drug_name quantity"
REGISTRATIONS = "eid data_provider reg_date deduct_date"


def tabs(header, *rows):
    """Blanks part the cells, _ is an empty one, and a row starts with the last digit of its id."""
    return "".join(
        "\t".join(line.split(" ")).replace("\t_", "\t") + "\n" for line in (header, *(f"710000{r}" for r in rows))
    )


def lines(frame, *columns):
    rows = frame.select(pl.col("person_id").str.tail(1), *columns).iter_rows()
    return sorted(" ".join(str(cell) for cell in row if cell is not None) for row in rows)


def test_a_stay_counts_once_and_is_known_at_its_end(extract):
    main = [
        {
            I21: "2012-03-01",
            I21_SOURCE: 40,
            I10: "2012-03-01",
            I10_SOURCE: 31,
            "41270-0.0": "I214",
            "41280-0.0": "2012-03-01",
        },
        {I10: "1990-02-03", I21: "2015-01-01", I21_SOURCE: 40},
    ]
    files = {
        "hesin.txt": tabs(
            "eid ins_index epistart epiend epistat admidate disdate",
            "1 0 01/03/2012 02/03/2012 3 01/03/2012 _",
            "1 1 02/03/2012 09/03/2012 3 01/03/2012 09/03/2012",
            "1 2 01/01/1800 _ 3 05/06/2014 07/06/2014",
            "2 0 03/02/1990 04/02/1990 3 _ _",
        ),
        "hesin_diag.txt": tabs(
            "eid ins_index level diag_icd9 diag_icd9_nb diag_icd10 diag_icd10_nb",
            *("1 0 2 _ _ I214 _", "1 0 1 _ _ I10 _", "1 1 1 _ _ I214 _", "1 1 2 _ _ R55 _", "1 2 2 _ _ I214 _"),
            *("2 0 1 4019 _ _ _", "2 5 1 _ _ J189 _"),
        ),
        "hesin_oper.txt": tabs(
            "eid ins_index opdate oper3 oper4", "1 0 02/03/2012 _ K751", "1 2 _ _ K633", "2 0 _ 3041 _"
        ),
    }
    study = extract(main, files)
    assert lines(table(study, "diagnoses"), "code", "source", "date", "known_date") == [
        "1 I10 hospital 2012-03-01 2012-03-09",
        "1 I10 primary_care 2012-03-01 2012-03-01",
        "1 I214 hospital 2012-03-01 2012-03-09",
        "1 I214 hospital 2014-06-05 2014-06-07",
        "1 R55 hospital 2012-03-02 2012-03-09",
        "2 I10 hospital 1990-02-03 1990-02-04",
        "2 I21 hospital 2015-01-01 2015-01-01",
    ]
    assert lines(table(study, "diagnoses").filter("is_main"), "code") == ["1 I10", "1 I214", "2 I10"]
    assert dropped(study, "raw_diagnoses") == {"repeat within a stay": 1, "no episode in hesin": 1}
    assert dropped(study, "diagnoses") == {"in a fuller record of the same stay": 3}
    assert lines(table(study, "procedures"), "system", "code", "date", "known_date") == [
        "1 opcs4 K633 2014-06-05 2014-06-07",
        "1 opcs4 K751 2012-03-02 2012-03-09",
        "2 opcs3 3041 1990-02-03 1990-02-04",
    ]


def test_biomarkers_have_the_date_of_their_visit_and_gp_records_that_of_their_registration(extract, tmp_path):
    visits = {"53-1.0": "2013-01-01", "30750-0.0": 36, "30750-1.0": 48, "30750-2.0": 50, "26223-0.0": -1}
    readings = {"4080-0.0": 120, "93-0.1": 130, "4079-1.0": 80, "21001-0.0": -1, "30160-0.0": 0}
    clinical = tabs(
        GP_CLINICAL,
        *("1 3 01/02/2001 _ XE2eD 5.200 _ _", "1 3 01/02/2001 _ XE2q5 0.000 _ _", "1 3 07/07/2037 _ XE2eD 5 _ _"),
        *("2 2 01/02/1995 44P.. _ OPR003 6.1 \xb5mol/L", "2 2 01/02/2003 246.. _ 80 140 _"),
        *("2 2 01/02/2007 22A.. _ 1.7 80 27.7", "2 2 01/02/2007 229.. _ 1.7 80 27.7", "2 2 01/02/2012 44P.. _ _ 5 _"),
        *("3 1 01/02/2003 246..00 _ 130 70 _", "3 1 01/02/2004 7701. _ _ _ _", "3 1 01/02/2005 C10F. _ _ _ _"),
    )
    scripts = tabs(
        GP_SCRIPTS,
        '1 3 03/04/2005 _ 02.12.04.00.00 _ "Caf\xe9 28',
        *("3 1 03/04/2005 bxd5.00 _ 320000009 _ _", "3 4 03/04/2006 bxd5 _ _ _ _", '3 2 03/04/2006 _ _ _ 1/2" _'),
    )
    (tmp_path / "extract").mkdir()
    (tmp_path / "extract" / "gp_clinical.txt").write_bytes(clinical.encode("latin-1"))
    (tmp_path / "extract" / "gp_scripts.txt").write_bytes(scripts.encode("latin-1"))
    registered = tabs(
        REGISTRATIONS, "1 3 02/02/1902 07/07/2037", "2 2 01/01/2000 01/01/2005", "2 2 01/01/2008 01/01/2011"
    )
    registered += tabs("", "9 1 01/01/2000 _", "3 1 01/01/1901 _").lstrip()
    study = extract([{**ILL, **visits, **readings}, {}, {}], {"gp_registrations.txt": registered})
    assert lines(records(study), "kind", "system", "code", "date", "known_date", "value", "unit") == [
        "1 drug bnf 0212040000 2005-04-03 2005-04-03",
        "1 measurement ctv3 XE2eD 2001-02-01 2001-02-01 5.2",
        "1 measurement ukb 26223 2008-05-06 2008-05-06 -1.0",
        "1 measurement ukb 30160 2008-05-06 2008-05-06 0.0 10^9/L",
        "1 measurement ukb 30750 2008-05-06 2008-05-06 36.0 mmol/mol",
        "1 measurement ukb 30750 2013-01-01 2013-01-01 48.0 mmol/mol",
        "1 measurement ukb 4079 2013-01-01 2013-01-01 80.0 mmHg",
        "1 measurement ukb 4080 2008-05-06 2008-05-06 125.0 mmHg",
        "2 measurement read2 229.. 2007-02-01 2008-01-01 1.7 m",
        "2 measurement read2 22A.. 2007-02-01 2008-01-01 80.0",
        "2 measurement read2 2469. 2003-02-01 2003-02-01 140.0",
        "2 measurement read2 246A. 2003-02-01 2003-02-01 80.0",
        "2 measurement read2 44P.. 1995-02-01 2000-01-01 6.1",
        "3 drug read2 bxd5. 2005-04-03 2005-04-03",
        "3 drug read2 bxd5. 2006-04-03 2006-04-03",
        "3 measurement read2 2469. 2003-02-01 2003-02-01 130.0",
        "3 measurement read2 246A. 2003-02-01 2003-02-01 70.0",
        "3 procedure read2 7701. 2004-02-01 2004-02-01",
    ]
    assert dropped(study, "files of records") == {
        "a GP record with no date, or a placeholder": 1,
        "a diagnosis in the GP records": 2,
        "a prescription with no code": 1,
        "a visit with no date": 1,
        "after the last registration with a GP": 1,
    }
    assert dict(table(study, "code_names").rows())["measurement:ukb:4080 [mmHg]"] == "Systolic blood pressure"
    assert dropped(study, "GP registrations") == {"unknown person": 1, "no date of registration": 1}
    assert lines(table(study, "people"), "entry_date", "hospital_end_date") == [f"{n} 2008-05-06" for n in (1, 2, 3)]


def test_a_gp_value_whose_comma_may_mark_thousands_is_not_guessed(extract):
    clinical = tabs(GP_CLINICAL, "1 1 01/02/2001 42R4. _ 1,200 _ _", "1 1 01/02/2002 42R4. _ 7,5 _ _")
    study = extract([ILL], {"gp_clinical.txt": clinical})
    assert lines(records(study), "code", "date", "value") == ["1 42R4. 2002-02-01 7.5"]
    assert dropped(study, "files of records") == {"a GP record that is no value, operation or diagnosis": 1}


def test_gp_values_come_in_one_unit_and_people_with_no_gp_are_marked(extract):
    clinical = tabs(
        GP_CLINICAL,
        *("1 1 01/02/2009 423.. _ 13.5 _ _", "1 1 01/02/2014 423.. _ 135 _ _"),
        *("1 3 01/02/2009 _ XaERp 6.5 _ _", "1 3 01/02/2014 _ XaERp 48 _ _", "1 2 01/02/2009 22A.. _ 170 _ _"),
    )
    registered = tabs(REGISTRATIONS, "1 1 01/01/2000 _", "2 1 01/01/2012 _", "3 1 01/01/1990 01/01/2000")
    files = {"gp_clinical.txt": clinical, "gp_registrations.txt": registered}
    study = extract([ILL, {}, {}, {}], files, select=["people"])
    rows = table(study, "measurements").join(table(study, "record_codes"), ["system", "code", "unit"], nulls_equal=True)
    read = (pl.col("value") * pl.col("value_factor") + pl.col("value_offset")).round(1)
    # 6.5% is 47.5 mmol/mol by the IFCC's equation. The Scottish row of weight has only a height.
    assert lines(rows, "token", "date", read) == [
        "1 measurement:ctv3:XaERp [mmol/mol] 2009-02-01 47.5",
        "1 measurement:ctv3:XaERp [mmol/mol] 2014-02-01 48.0",
        "1 measurement:read2:423.. [g/dL] 2009-02-01 13.5",
        "1 measurement:read2:423.. [g/dL] 2014-02-01 13.5",
        "2 measurement:local:unlinked 2008-05-06 1.0",
        "2 measurement:local:unlinked 2012-01-01 0.0",
        "3 measurement:local:unlinked 2008-05-06 1.0",
        "4 measurement:local:unlinked 2008-05-06 1.0",
    ]


def test_drugs_are_judged_as_of_the_last_day_on_which_prescriptions_were_seen(extract):
    """1 and 2 take a statin until the records end, and 3 until leaving. 4 stops, and 5 left before entry."""
    issued = ("1 3 31/05/2016", "2 4 31/08/2017", "3 4 01/12/2011", "4 4 31/05/2016", "5 4 01/12/1999")
    registered = ("1 3 01/01/1990 _", "2 4 01/01/1990 _", "3 4 01/01/1990 01/01/2012", "4 4 01/01/1990 _")
    files = {
        "gp_scripts.txt": tabs(GP_SCRIPTS, *(f"{row} bxd5. _ _ _ _" for row in issued)),
        "gp_registrations.txt": tabs(REGISTRATIONS, *registered, "5 4 01/01/1990 01/01/2000"),
    }
    covariates = {"statin": "read2:bxd"}
    study = extract([ILL, {}, {}, {}, {}], files, select=["covariate_codes", "covariates"], covariates=covariates)
    with duckdb.connect() as db:
        for name in ("covariates", "covariate_codes", "drugs", "measurements"):
            db.register(name, table(study, name))
        db.execute("CREATE VIEW asked AS SELECT person_id, DATE '2020-06-30' AS day FROM covariates")
        db.execute(f"CREATE VIEW covariate_measurements AS {query('extract/records/covariate_measurements')}")
        values = db.sql(query("comparators/latest_values")).pl().group_by("person_id").max()
    assert lines(values, "value") == ["1 1.0", "2 1.0", "3 1.0", "4 0.0"]


def test_with_gp_diagnoses_people_are_followed_while_they_are_registered(extract):
    sentence = "Code has event date matching participant's date of birth"
    clinical = tabs(GP_CLINICAL, "1 3 01/02/2001 _ X40J5 _ _ _", "2 3 31/05/2016 _ 2469. 120 _ _")
    clinical += f"7100002\t3\t{sentence}\t\tP54..\t\t\t\n"
    registered = tabs(
        REGISTRATIONS,
        *("1 3 01/01/1990 01/01/2009", "1 3 20/01/2009 01/01/2012", "1 3 01/01/2014 _"),
        *("2 3 01/01/2010 _", "3 3 01/01/1990 01/01/2000"),
    )
    files = {"gp_clinical.txt": clinical, "gp_registrations.txt": registered}
    study = extract([{I10: "2013-01-01"}, {}, ILL, ILL], files, diagnoses=["first_occurrences", "gp"])
    assert lines(table(study, "people"), "records_start_date", "entry_date", "hospital_end_date") == [
        "1 1990-01-01 2008-05-06 2012-01-01",
        "2 2010-01-01 2010-01-01 2016-05-31",
    ]
    assert dropped(study, "raw_people") == {"not registered with a GP after recruitment": 2}
    assert lines(table(study, "diagnoses"), "code", "date", "known_date") == [
        "1 ctv3:X40J5 2001-02-01 2001-02-01",
        "2 ctv3:P54.. 1950-03-01 2010-01-01",
    ]


def test_the_public_dummy_tables(extract, shared_data, capsys):
    files = {path.name: path.read_text() for path in (shared_data / "ukb-records").glob("dummy_*")}
    study = extract([{"eid": eid, **ILL} for eid in (1, 2, 3, 4, 8)], files)
    # Four of the six prescriptions have a placeholder date, and all twelve clinical codes are in chapters A to X.
    assert lines(records(study), "system", "code", "date") == [
        "3 local unlinked 2008-05-06",
        "4 bnf 02020100 1999-02-01",
        "8 dmd 1 1999-02-01",
    ]
    assert dropped(study, "files of records") == {
        "a GP record with no date, or a placeholder": 4,
        "a diagnosis in the GP records": 12,
    }
    check_study(study)
    told = capsys.readouterr().out
    assert "Taken for GP prescriptions (gp_scripts): dummy_gp_scripts.txt" in told
    assert "There are no GP registrations" in told


def test_each_real_header_is_of_one_kind(shared_data):
    kinds = (*CARE_TABLES, DEATHS, CAUSES)
    headers = [
        line.split()[1].split(",") for line in (shared_data / "ukb-records/headers.txt").read_text().splitlines()
    ]
    assert [[kind for kind in kinds if (m := kind.match(names)) and not m.missing] for names in headers] == [
        [kind] for kind in kinds
    ]


def reviewed(folder, files, **settings):
    files = {"main.csv": "eid,p31,p34,p131286\n", **{name: f"{header}\n" for name, header in files.items()}}
    study = load_study(study_of(folder, files, "ukb", **settings))
    delivery = delivery_of(study, "c")
    return [found.kind.name for found in delivery.found], " ".join(review(study.cohorts["c"], delivery))


def test_tables_with_titles_are_no_main_table_and_need_the_end_of_episodes(tmp_path):
    files = {
        "a.csv": "Participant ID,Instance index,Episode start date",
        "b.csv": "Participant ID,Instance index,Diagnoses - ICD10,Diagnoses - ICD9",
        "c.csv": "eid,ins_index,arr_index,detncat",
    }
    kinds, gaps = reviewed(tmp_path, files)
    assert kinds == ["hospital episodes (hesin)", "hospital diagnoses (hesin_diag)", "UK Biobank fields"]
    assert "a.csv: no end of episode" in gaps


@pytest.mark.parametrize(
    ("files", "settings", "message"),
    [
        ({"d.csv": "eid,ins_index,diag_icd10"}, {}, "d.csv: there is no table hesin"),
        ({"d.csv": "eid,diag_icd10"}, {}, "no column ins_index"),
        ({"g.csv": "eid,data_provider,event_dt,read_2,read_3"}, {"diagnoses": "gp"}, "no file of GP registrations"),
        ({"g.csv": "eid,data_provider,event_dt,read_2,read_3"}, {"diagnoses": "cancers"}, "to the setting diagnoses"),
    ],
)
def test_tables_that_cannot_be_dated_are_refused(tmp_path, files, settings, message):
    with pytest.raises(InputError, match=message):
        reviewed(tmp_path, files, **settings)
