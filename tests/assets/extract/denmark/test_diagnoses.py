from datetime import date

import polars as pl
import pytest
from danish_delivery import MAP, extract, rows
from studies import build, dropped, manifest, table

ANY_LOSS = {"max_unusable_share": 1.0}
WITH_MAP = {"icd8_map": "extract/map.csv"}


def one_contact(*codes, header="c_diag,c_diagtype", tail=",A"):
    return {"lpr_diag.csv": f"recnum,{header} " + " ".join(f"1,{code}{tail}" for code in codes), "map.csv": MAP}


def test_a_key_is_joined_only_within_its_pair_and_year(tmp_path):
    files = {"lpr_adm.csv": None, "lpr_diag.csv": None}
    for name, year, person, code in (("lpr", 2001, 1, "DI21"), ("lpr", 2002, 2, "DE11"), ("psyk", 2001, 2, "DF20")):
        files[f"{name}_adm{year}.csv"] = f"pnr,recnum,d_inddto 00710000{person},1,{year}-05-05"
        files[f"{name}_diag{year}.csv"] = f"recnum,c_diag 1,{code}"
    assert rows(extract(tmp_path, files), "diagnoses", "code", "source", "date") == [
        "1 I21 lpr2 2001-05-05",
        "2 E11 lpr2 2002-05-05",
        "2 F20 lpr2_psychiatric 2001-05-05",
    ]


def test_a_doubled_key_neither_doubles_nor_misassigns_a_diagnosis(tmp_path):
    files = {
        "lpr_adm.csv": """pnr,recnum,d_inddto,d_uddto
            007100001,900000000000000001,2001-01-01,2001-01-02 007100001,900000000000000001,2001-01-01,2001-03-03
            007100001,900000000000000002,2002-02-02,2002-02-02 007100002,900000000000000002,2002-02-02,2002-02-02
            007100002,,2003-03-03,2003-03-03""",
        "lpr_diag.csv": "recnum,c_diag 900000000000000001,DI21 900000000000000002,DE11 900000000000000003,DJ45 ,DK21",
    }
    study = extract(tmp_path, files, ANY_LOSS)
    assert rows(study, "diagnoses", "code", "known_date") == ["1 I21 2001-03-03"]
    assert dropped(study, "raw_diagnoses") == {"a key that different contacts share": 1, "no contact for its key": 2}


def test_codes_are_judged_by_shape(tmp_path):
    kept = {"DI219": "I219", "DD500": "D500", "D501": "D501", "DM401A": "M401A", "dz016": "Z016", "DE84.0": "E840"}
    kept |= {"41009": "I219", "009.29": "A090"}
    study = extract(tmp_path, one_contact(*kept, "E8400", "E841", "Y0099", "DUA19", "KNGD11", "12345", "?"), **WITH_MAP)
    assert sorted(table(study, "diagnoses")["code"]) == sorted(kept.values())
    assert dropped(study, "diagnoses") == {
        "ICD-8 external cause or contact without disease": 3,
        "SKS code that is not a diagnosis": 2,
        "an ICD-8 code that the map lacks": 1,
        "invalid code": 1,
    }


def test_an_extract_without_the_prefix_keeps_cystic_fibrosis(tmp_path):
    study = extract(tmp_path, one_contact("I219", "D500", "E840", "E8410"))
    assert rows(study, "diagnoses", "code") == ["1 D500", "1 E840", "1 I219"]


TYPED = (
    "DI10,A,0,",
    "DI11,b,3,",
    "DI12,G,,",
    "DI13,H,,",
    "DI14,M,,",
    "DI15,C,,",
    "DI10,+,,DK21",
    "DI20,A,1,",
    "DI21,A,2,",
)


@pytest.mark.parametrize(
    ("settings", "codes"), [({}, ["I10", "I11", "I12"]), ({"diagnosis_types": "a, h, +"}, ["I10", "I13", "K21"])]
)
def test_types_are_a_setting_and_doubted_diagnoses_are_counted(tmp_path, settings, codes):
    study = extract(tmp_path, one_contact(*TYPED, header="c_diag,c_diagtype,c_diagmod,c_tildiag", tail=""), **settings)
    assert sorted(table(study, "diagnoses")["code"]) == codes
    assert table(study, "diagnoses").filter("is_main")["code"].to_list() == ["I10"]
    counts = dropped(study, "raw_diagnoses")
    assert (
        counts["suspected only (c_diagmod 1)"] == counts["not found (c_diagmod 2)"] == counts["diagnosis type M"] == 1
    )


def test_overlapping_deliveries_give_each_diagnosis_once(tmp_path):
    files = {
        "kontakter.csv": "cpr,dw_ek_kontakt,dato_start 007100001,1,2020-01-01",
        "diagnoser.csv": """dw_ek_kontakt,diagnosekode,diagnosetype,senere_afkraeftet,diagnosekode_parent
            1,DJ45,A,Nej, 1,DK21,B,Nej, 1,DM17,B,, 1,DN18,B,Ja, 1,DG30,B,Nej,DJ45""",
        "lpr_a_kontakt.csv": """pnr,dw_ek_kontakt,kont_starttidspunkt,lprindberetningssystem
            007100001,1,01JAN2001:08:30:00,LPR2 007100001,7,01JAN2020:23:30:00,LPR3""",
        "lpr_a_diagnose.csv": "dw_ek_kontakt,diag_kode,diag_type,senere_afkraeftet 1,DI219,A, 7,DJ45,A, 7,DK21,B,Ja",
    }
    study = extract(tmp_path, files)
    assert rows(study, "diagnoses", "code") == ["1 I219", "1 J45", "1 M17", "2 E119"]
    assert dropped(study, "raw_diagnoses") == {
        "in LPR_A and in LPR2": 1,
        "in LPR3_F and in LPR_A": 2,
        "later refuted": 2,
        "diagnosis type +": 1,
    }


def test_refutation_as_a_number_and_a_contact_of_no_system(tmp_path):
    files = {
        "lpr_a_kontakt.csv": """pnr,dw_ek_kontakt,kont_starttidspunkt,lprindberetningssystem
            007100001,1,2020-01-01,lpr3 007100001,2,2020-01-01,""",
        "lpr_a_diagnose.csv": "dw_ek_kontakt,diag_kode,senere_afkraeftet 1,DJ45,1.0 1,DK21,0.0 2,DM17,NEJ",
    }
    study = extract(tmp_path, files)
    assert rows(study, "diagnoses", "code") == ["1 I219", "1 K21", "1 M17", "2 E119"]
    assert "1 contacts have no lprindberetningssystem" in " ".join(manifest(study, "dk/diagnoses")["notes"])


def test_dates_as_sas_stata_and_danes_write_them(tmp_path):
    days = {
        "21990": "2020-03-16",
        "1899966600": "2020-03-16",
        "19940102": "1994-01-02",
        "01MAJ1994": "1994-05-01",
        "02OKT1994:08:30:00": "1994-10-02",
        "03jan1994": "1994-01-03",
        "31-12-1993": "1993-12-31",
        "02.03.1993": "1993-03-02",
    }
    files = {
        "bef.csv": "pnr,koen,foed_dag 007100001,1,-3652",
        "lpr_adm.csv": "pnr,recnum,d_inddto,d_uddto " + " ".join(f"007100001,{n},{d},." for n, d in enumerate(days)),
        "lpr_diag.csv": "recnum,c_diag " + " ".join(f"{n},DI1{n}" for n in range(len(days))),
    }
    study = extract(tmp_path, files)
    assert rows(study, "diagnoses", "code", "date") == [f"1 I1{n} {day}" for n, day in enumerate(days.values())]
    assert rows(study, "people", "birth_date") == ["1 1950-01-01"]


def test_years_differ_in_columns_and_spelling_and_other_columns_do_not_count(tmp_path):
    (tmp_path / "extract").mkdir()
    latin = "PNR;RECNUM;D_INDDTO;C_ADIAG;C_SEX;YEAR;SYGEHUS\n007100001;1,0;31.12.1994;DK21;2;1995;Køge\n"
    (tmp_path / "extract" / "LPR_ADM1995.csv").write_text(latin, encoding="latin-1")
    modified = " ".join(f"1,DI1{modifier},{modifier}" for modifier in range(8))
    files = {
        "lpr_adm.csv": None,
        "lpr_diag.csv": None,
        "lpr_adm1994.csv": "pnr,recnum,d_inddto 007100002,1,1994-01-01",
        "lpr_diag1994.csv": f"recnum,c_diag,c_diagmod {modified}",
        "LPR_DIAG1995.csv": "C_DIAG;RECNUM DE11;1,0",
    }
    study = extract(tmp_path, files)
    assert rows(study, "diagnoses", "code", "date") == ["1 E11 1994-12-31", *(f"2 I1{n} 1994-01-01" for n in "034567")]
    assert rows(study, "people", "sex") == ["1 male", "2 female"]


def test_a_long_or_open_contact_does_not_leak_across_the_cutoff(tmp_path):
    files = {
        "lpr_adm.csv": """pnr,recnum,d_inddto,d_uddto,c_pattype 007100001,1,2015-01-01,2015-12-31,2
            007100001,2,2015-01-01,2016-01-02,2 007100001,3,2015-01-01,,2 007100001,4,2005-01-01,,3.0""",
        "lpr_diag.csv": "recnum,c_diag 1,DI10 2,DE11 3,DJ45 4,DS72",
        "uaf_adm.csv": "pnr,recnum,d_inddto 007100001,1,2014-01-01",
        "uaf_diag.csv": "recnum,c_diag 1,DK21",
    }
    study = extract(tmp_path, files, assume_no=["unconfirmed_diagnoses", "unseen_deaths", "unseen_migrations"])
    build(study, select=["sequences"])
    assert len(table(study, "first_occurrences")) == 5
    assert set(table(study, "sequences")["token"]) - {"male", "female"} == {"I10", "S72"}


@pytest.mark.parametrize(("choice", "codes"), [("pad", ["A090", "I219"]), ("drop", ["I219"])])
def test_short_icd8_codes_follow_the_setting(tmp_path, choice, codes):
    study = extract(tmp_path, one_contact("929", "41009"), short_icd8=choice, **WITH_MAP)
    assert sorted(table(study, "diagnoses")["code"]) == codes


def test_numbers_in_a_binary_file_get_their_zeros_back(tmp_path):
    (tmp_path / "extract").mkdir()
    pl.DataFrame({"RECNUM": [1.0, 2.0], "C_DIAG": [929.0, 41009.0]}).write_parquet(
        tmp_path / "extract/lpr_diag.parquet"
    )
    study = extract(tmp_path, {"lpr_diag.csv": None, "map.csv": MAP}, **WITH_MAP)
    assert rows(study, "diagnoses", "code") == ["1 A090", "2 I219"]


def test_causes_of_death_are_diagnoses_on_the_day_of_death(tmp_path):
    files = {
        "bef.csv": "pnr,koen,foed_dag 007100001,1,1940-01-01 007100002,2,1950-01-01 007100003,2,1910-01-01",
        "dod.csv": "pnr,doddato 007100001,2022-03-03",
        "dodsaars.csv": "pnr,d_dodsdto,c_dod1 007100003,1990-01-01,4109",
        "dodsaasg.csv": """pnr,d_dodsdato,d_statdato,c_dodtilgrundl_acme,c_dod_1a,c_dod_28
            007100001,2022-03-05,2022-03-05,C509,C509,E840 007100002,,2010-10-10,D500,,""",
        "dodsaarsager.csv": "pnr,doedsdato,doedsaarsag_tilgrundliggende 007100001,2022-03-05,C509",
    }
    study = extract(tmp_path, files)
    causes = table(study, "diagnoses").filter(source="death").select("code", "date").sort("code").rows()
    assert causes == [("C509", date(2022, 3, 3)), ("D500", date(2010, 10, 10)), ("E840", date(2022, 3, 3))]
    assert set(table(study, "diagnoses").filter("is_main", source="death")["code"]) == {"C509", "D500"}
    assert dropped(study, "diagnoses") == {"ICD-8 cause of death, too short to map": 1}
