import duckdb
import pytest
from danish_delivery import MAP, extract

from lifecourse.assets.errors import InputError
from lifecourse.expectations.denmark import DANISH_RAW_PEOPLE

WITH_MAP = {"icd8_map": "extract/map.csv"}
ICD8 = {"lpr_diag.csv": "recnum,c_diag 1,41009 2,929", "map.csv": MAP}

FAULTS = {
    "no map": (ICD8, {}, "lpr_diag.csv.*setting icd8_map"),
    "lost zeros in codes": (ICD8, WITH_MAP, "lpr_diag.csv.*short_icd8"),
    "overlapping map": ({"map.csv": f"{MAP} 41009,I10,19900101,19931231"}, WITH_MAP, "map.csv.*same day"),
    "undated map": ({"map.csv": f"{MAP} 40199,I10,soon,19931231"}, WITH_MAP, "map.csv: unreadable values of START"),
    "another map": ({"lpr_diag.csv": "recnum,c_diag 1,11111 2,DI10", "map.csv": MAP}, WITH_MAP, "the map lacks"),
    "no diagnoses": ({"lpr_diag.csv": "recnum,c_diag"}, {}, "lpr_diag.csv.*no rows"),
    "no contacts": ({"lpr_adm.csv": "pnr,recnum,d_inddto"}, {}, "lpr_adm.csv.*no contact for its key"),
    "lost zeros in keys": ({"lpr_diag.csv": "recnum,c_diag 1,DI10 2,DI10 02,DI11"}, {}, "contact key.*leading zeros"),
    "shared keys": (
        {"lpr_adm.csv": "pnr,recnum,d_inddto 007100001,1,2001-01-01 007100002,1,2001-01-01 007100002,2,2001-01-01"},
        {},
        "different contacts share",
    ),
    "a mistyped day": (
        {"lpr_adm.csv": "pnr,recnum,d_inddto 007100001,1,2001-01-01 007100002,2,2002-02-1O"},
        {},
        "unreadable values of d_inddto",
    ),
    "unknown types": ({"lpr_diag.csv": "recnum,c_diag,c_diagtype 1,DI10,1 2,DI10,A"}, {}, "unknown diagnosis type"),
    "unknown word on refutation": (
        {
            "kontakter.csv": "cpr,dw_ek_kontakt,dato_start 007100001,1,2020-01-01",
            "diagnoser.csv": "dw_ek_kontakt,diagnosekode,senere_afkraeftet 1,DJ45,Afkræftet 1,DK21,Afkræftet",
        },
        {},
        "neither Ja nor Nej",
    ),
    "systems as numbers": (
        {
            "lpr_a_kontakt.csv": "pnr,dw_ek_kontakt,kont_starttidspunkt,lprindberetningssystem 007100001,1,20200101,3",
            "lpr_a_diagnose.csv": "dw_ek_kontakt,diag_kode 1,DJ45",
        },
        {},
        "lpr_a_kontakt.csv: no contact has LPR3",
    ),
    "procedures": ({"lpr_diag.csv": "recnum,c_diag 1,KNGD11 1,KNGD12 2,DI10"}, {}, "not diagnoses"),
    "lost zeros in deaths": ({"dod.csv": "pnr,doddato 7100001,2010-01-01"}, {}, "dod.csv.*id_digits"),
    "deaths of others": ({"dod.csv": "pnr,doddato 007100009,2010-01-01"}, {}, "unknown people in dod.csv"),
    "two deaths": ({"dod.csv": "pnr,doddato 007100001,2010-01-01 007100001,2011-01-01"}, {}, "conflicting.*dod.csv"),
    "no direction": ({"vnds.csv": "pnr,haend_dato,indud_kode 007100001,2010-01-01,X"}, {}, "vnds.csv.*I or U"),
    "sexes as in UK Biobank": (
        {"bef.csv": "pnr,koen,foed_dag 007100001,1,1940-01-01 007100002,0,1950-01-01"},
        {},
        "no sex",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_refused_by_its_cause_and_with_no_id(tmp_path, capsys, fault):
    files, settings, message = FAULTS[fault]
    with pytest.raises(InputError, match=message) as refusal:
        extract(tmp_path, files, **settings)
    assert "710000" not in str(refusal.value) + "".join(capsys.readouterr())
    assert not list((tmp_path / "out").rglob("*.parquet"))


@pytest.mark.parametrize(
    ("rule", "values"),
    [
        ("entry before the start of records", {"entry_date": "'1970-01-01'", "records_start_date": "'1977-01-01'"}),
        ("stays abroad out of order", {"absences": "[{leave_date: '2001-01-01', return_date: '2000-01-01'}]"}),
    ],
)
def test_the_suite_of_raw_people_sees_a_planted_fault(rule, values):
    db = duckdb.connect()
    columns = ", ".join(f"{values.get(c.name, 'NULL')}::{c.type} AS {c.name}" for c in DANISH_RAW_PEOPLE.columns)
    db.execute(f"CREATE TABLE raw_people AS SELECT {columns}")
    assert [measure.name for measure in DANISH_RAW_PEOPLE.profile(db) if measure.count] == [rule]
