from datetime import date

import pytest
from danish_delivery import FILES, write_delivery

from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.denmark.kinds import VNDS
from lifecourse.assets.extract.denmark.names import direction_of, pairs_of, snapshot_dates
from lifecourse.assets.extract.denmark.review import review
from lifecourse.assets.extract.steps import delivery_of
from lifecourse.assets.study import load_study

NO_LPR = {"lpr_adm.csv": None, "lpr_diag.csv": None}


def survey(folder, files, **settings):
    study = load_study(write_delivery(folder, files, **settings))
    return study.cohorts["dk"], delivery_of(study, "dk")


def paired(folder, contacts, diagnoses):
    files = {f"{name}.csv": FILES["lpr_adm.csv"] for name in contacts.split()}
    files |= {f"{name}.csv": FILES["lpr_diag.csv"] for name in diagnoses.split()}
    pairs = pairs_of(survey(folder, NO_LPR | files)[1])
    return sorted(" ".join(f.file.name[:-4] for f in (*pair.contacts, *pair.diagnoses)) for pair in pairs)


@pytest.mark.parametrize(
    "pairs",
    [
        ["first|second"],
        ["lpr_adm|lpr_diag", "psyk_adm|psyk_diag", "t_psyk_uaf_adm|t_psyk_uaf_diag"],
        ["LPR_ADM1994|lpr_diag1994", "lpr_adm_1995|LPR_DIAG1995"],
        ["adm/1994|diag/1994", "adm/1995|diag/1995"],
        ["lpr_adm/year=1994/part-2001|lpr_diag/year=1994/part-0 lpr_diag/year=1994/part-1"],
        ["lpr_adm_1 lpr_adm_2|lpr_diag_1"],
        ["lpr_adm1994 lpr_adm1995|lpr_diag"],
        ["update1/lpr_adm|update1/lpr_diag", "update2/lpr_adm|update2/lpr_diag"],
        ["psyk/adm|psyk/diag", "somatic/adm|somatic/diag"],
    ],
)
def test_files_are_paired_by_name_and_year(tmp_path, pairs):
    contacts, diagnoses = (" ".join(side) for side in zip(*(pair.split("|") for pair in pairs), strict=True))
    assert paired(tmp_path, contacts, diagnoses) == sorted(pair.replace("|", " ") for pair in pairs)


@pytest.mark.parametrize(
    ("contacts", "diagnoses", "message"),
    [
        ("lpr_adm", "psyk_diag", "lpr_adm.csv.*no file of diagnoses"),
        ("lpr_adm", "lpr_diag psyk_diag", "psyk_diag.csv.*no file of contacts"),
        ("north south", "east west", "no file of contacts"),
        ("lpr_adm1994 lpr_adm1995", "lpr_diag1994", "lpr_adm1995.csv.*diagnoses are missing"),
        ("lpr_adm1994", "lpr_diag1994 lpr_diag1995", "lpr_diag1995.csv.*contacts are missing"),
    ],
)
def test_a_file_with_no_clear_partner_is_refused(tmp_path, contacts, diagnoses, message):
    with pytest.raises(InputError, match=message):
        paired(tmp_path, contacts, diagnoses)


@pytest.mark.parametrize(
    ("name", "direction"), [("VNDS_IND2025", "I"), ("vnds_ud", "U"), ("udtraek/vndsind", "I"), ("vnds_ud/part-0", "U")]
)
def test_the_name_tells_the_direction(tmp_path, name, direction):
    _, delivery = survey(tmp_path, {f"{name}.csv": "pnr,haend_dato"})
    assert direction_of(delivery.of(VNDS)[0]) == direction


@pytest.mark.parametrize(
    ("names", "days"),
    [
        (["BEF198512", "bef200803"], [date(1985, 12, 31), date(2008, 3, 31)]),
        (["bef/year=1990/part-0", "bef/year=1991/part-0"], [date(1990, 12, 31), date(1991, 12, 31)]),
        (["bef2024"], []),
        (["BEF201512", "others"], []),
    ],
)
def test_snapshots_are_dated_by_name(tmp_path, names, days):
    files = {"bef.csv": None} | {f"{name}.csv": FILES["bef.csv"] for name in names}
    assert snapshot_dates(survey(tmp_path, files)[1]) == days


def test_other_tables_of_a_delivery_are_passed_over(tmp_path):
    others = {
        "lpr_sksopr.csv": "recnum,c_opr,d_odto",
        "lpr_bes.csv": "recnum,d_ambdto",
        "procedurer_kirurgi.csv": "dw_ek_kontakt,procedurekode,dato_start",
    }
    assert set(survey(tmp_path, others)[1].ignored) == set(others)


@pytest.mark.parametrize(
    ("files", "settings", "message"),
    [
        ({"bef.csv": None}, {}, "no file of people"),
        (NO_LPR, {}, "no file of LPR2 contacts"),
        ({"lpr_adm.csv": "recnum,d_inddto"}, {}, "lpr_adm.csv.*no column pnr"),
        ({"lpr_diag.csv": "c_diag,c_diagtype"}, {}, "lpr_diag.csv.*no column recnum"),
        ({"dod.csv": "id,doddato"}, {}, "dod.csv.*no column pnr"),
        ({"vnds.csv": "pnr,haend_dato"}, {}, "vnds.csv.*no column indud_kode"),
        ({"vnds_ud.csv": "pnr,haend_dato"}, {}, "vnds_ind is missing"),
        ({}, {"icd8_map": "absent.txt"}, "absent.txt.*icd8_map"),
        ({"map.txt": "a,b"}, {"icd8_map": "extract/map.txt"}, "map.txt.*ICD8_CODE"),
    ],
)
def test_the_review_refuses_what_cannot_be_read(tmp_path, files, settings, message):
    with pytest.raises(InputError, match=message):
        review(*survey(tmp_path, files, **settings))


def test_the_review_says_what_each_gap_rules_out(tmp_path):
    gaps = " ".join(review(*survey(tmp_path, {})))
    for gap in (
        "no LPR3",
        "chapter F",
        "no end",
        "c_diagmod",
        "VNDS",
        "of deaths",
        "causes of",
        "icd8_map",
    ):
        assert gap in gaps
    fuller = {"dodsaars.csv": "pnr,d_dodsdto,c_dod1", "vnds.csv": "pnr,indud_kode,haend_dato"}
    gaps = " ".join(review(*survey(tmp_path, fuller)))
    assert "end in 2001" in gaps
    assert "VNDS" not in gaps
