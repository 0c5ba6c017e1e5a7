"""The public samples and code lists, against calculations in plain Python."""

import csv
import re
import shutil
from collections import Counter, defaultdict
from datetime import date

import pytest
from danish_delivery import write_delivery
from studies import build, dropped, table

from lifecourse.assets.errors import InputError

NO_FILES = dict.fromkeys(("bef.csv", "lpr_adm.csv", "lpr_diag.csv"))
END = date(2025, 12, 31)


def read(path, **options):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, **options))


@pytest.fixture(scope="module")
def map_path(shared_data):
    return shared_data / "icd8" / "10654_2023_1027_MOESM1_ESM.txt"


@pytest.fixture(scope="module")
def icd10_of(map_path):
    periods = defaultdict(list)
    for row in read(map_path, delimiter="\t", quoting=csv.QUOTE_NONE):
        start, end = date.fromisoformat(row["START_DATE"] or "19710401"), date.fromisoformat(row["END_DATE"])
        periods[row["ICD8_CODE"]].append((start, end, row["ICD10_CODE"]))

    def icd10_of(code, day):
        if re.fullmatch(r"D[A-Z]\d\d.*", code.upper()):
            return code.upper()[1:]
        return min(periods[code], key=lambda p: max(p[0] - day, day - p[1]))[2] if code in periods else None

    return icd10_of


def sample_study(folder, shared_data, names, files=None, quality=None, **settings):
    (folder / "extract").mkdir(exist_ok=True)
    for name in names:
        shutil.copy(shared_data / "denmark-dummy" / name, folder / "extract")
    return write_delivery(folder, NO_FILES | (files or {}), quality, follow_up_end=END, **settings)


def found(study):
    build(study, select=["attrition"])
    return Counter(table(study, "diagnoses").select("person_id", "code", "date").iter_rows())


def test_osdc_is_refused_for_contacts_before_birth_and_else_read_right(tmp_path, shared_data, map_path, icd10_of):
    names = [f"osdc_{name}.csv" for name in ("bef", "lpr_adm", "lpr_diag", "kontakter", "diagnoser")]
    with pytest.raises(InputError, match="date before birth"):
        found(sample_study(tmp_path, shared_data, names, icd8_map=map_path))

    bef, admissions, codes, contacts, diagnoses = (read(shared_data / "denmark-dummy" / name) for name in names)
    born = {row["pnr"]: date.fromisoformat(row["foed_dato"]) for row in bef}
    lpr2 = {row["recnum"]: (row["pnr"], row["d_inddto"]) for row in admissions}
    lpr3 = {row["dw_ek_kontakt"]: (row["cpr"], row["dato_start"]) for row in contacts}
    events = [(*lpr2[row["recnum"]], row["c_diag"]) for row in codes]
    events += [(*lpr3[d["dw_ek_kontakt"]], d["diagnosekode"]) for d in diagnoses if d["senere_afkraeftet"] != "Ja"]
    events = [
        (person, icd10_of(code, date.fromisoformat(day)), date.fromisoformat(day)) for person, day, code in events
    ]
    quality = {"max_unusable_share": 0.3, "min_recording_share": 0}  # its contacts stop before END
    study = sample_study(tmp_path, shared_data, names, quality=quality, icd8_map=map_path)
    assert found(study) == Counter(event for event in events if event[1] and born[event[0]] <= event[2] <= END)
    assert dropped(study, "raw_diagnoses") == {"later refuted": 207}
    assert dropped(study, "diagnoses")["ICD-8 external cause or contact without disease"] == 169 + 24


def test_osdc_prescriptions_and_results_are_refused_for_dates_before_birth_and_else_read_right(tmp_path, shared_data):
    people = read(shared_data / "denmark-dummy" / "osdc_bef.csv")
    born = {row["pnr"]: date.fromisoformat(row["foed_dato"]) for row in people}
    paths = [shared_data / "denmark-drugs-labs" / f"osdc_{name}.csv" for name in ("lmdb", "lab_forsker")]
    files = {path.name: path.read_text() for path in paths}
    files["lpr.csv"] = f"pnr,d_inddto,c_diag {people[0]['pnr']},2001-01-01,DI219"
    with pytest.raises(InputError, match=r"osdc_lmdb.*drugs is refused: rows with date before birth"):
        found(sample_study(tmp_path, shared_data, ["osdc_bef.csv"], files))

    study = sample_study(
        tmp_path, shared_data, ["osdc_bef.csv"], files, {"max_unusable_share": 0.5, "min_recording_share": 0}
    )
    found(study)
    drugs = [(r["pnr"], date.fromisoformat(r["eksd"]), r["atc"]) for r in read(paths[0])]
    results = [
        (r["patient_cpr"], date.fromisoformat(r["samplingdate"]), r["analysiscode"], float(r["value"]))
        for r in read(paths[1])
    ]
    for name, rows in (("drugs", drugs), ("measurements", results)):
        kept = Counter(table(study, name).select("person_id", "date", "code", "^value$").iter_rows())
        possible = Counter(row for row in rows if born[row[0]] <= row[1] <= END)
        assert not kept - possible
        # The values are random, and no HbA1c is under 2 mmol/mol.
        assert all(row[2] == "NPU27300" and row[3] < 2 for row in possible - kept)


@pytest.mark.parametrize("name", ["heaven_lpr.csv", "heaven_lpr.sas7bdat"])
def test_heaven_needs_people_and_is_then_read_right(tmp_path, shared_data, map_path, icd10_of, name):
    with pytest.raises(InputError, match="no file of people"):
        found(sample_study(tmp_path, shared_data, [name]))

    rows = read(shared_data / "denmark-dummy" / "heaven_lpr.csv")
    if name.endswith("sas7bdat"):  # its column of codes is seven characters wide
        rows = [row | {"diag": row["diag"][:7]} for row in rows]
    bef = {"bef.csv": "pnr,koen,foed_dag " + " ".join({f"{row['pnr']},2,1930-01-01" for row in rows})}
    events = [
        (r["pnr"], icd10_of(r["diag"], date.fromisoformat(r["uddto"])), date.fromisoformat(r["inddto"])) for r in rows
    ]
    study = sample_study(tmp_path, shared_data, [name], bef, {"max_wrong_sex_share": 1}, icd8_map=map_path)
    assert found(study) == Counter(event for event in events if event[1])


def test_every_sks_code_loses_one_d_and_nothing_else(tmp_path, shared_data):
    codes = (shared_data / "denmark-dummy" / "sks_diagnosis_codes.txt").read_text().split()
    study = write_delivery(tmp_path, {"lpr_diag.csv": "recnum,c_diag " + " ".join(f"2,{code}" for code in codes)})
    assert len(codes) == 19_531
    assert Counter(code for _, code, _ in found(study).elements()) == Counter(code[1:] for code in codes)


def test_the_real_map_goes_by_discharge_date_and_doubles_no_event(tmp_path, shared_data, map_path, icd10_of):
    codes = (shared_data / "icd8" / "danish_icd8_codes.txt").read_text().split()
    ends = [
        date(1977, 6, 1),
        date(1981, 6, 1),
        date(1986, 12, 31),
        date(1987, 1, 1),
        date(1993, 12, 31),
        date(1994, 2, 1),
    ]
    starts = [date(1977, 1, 1 + n) for n in range(len(ends))]
    files = {
        "lpr_adm.csv": "pnr,recnum,d_inddto,d_uddto "
        + " ".join(f"007100002,{s.day},{s},{e}" for s, e in zip(starts, ends, strict=True)),
        "lpr_diag.csv": "recnum,c_diag " + " ".join(f"{start.day},{code}" for start in starts for code in codes),
    }
    events = [
        ("007100002", icd10_of(code, end), start) for start, end in zip(starts, ends, strict=True) for code in codes
    ]
    assert (icd10_of("25009", ends[2]), icd10_of("25009", ends[3])) == ("E14", "E119A")
    assert found(write_delivery(tmp_path, files, icd8_map=map_path)) == Counter(event for event in events if event[1])
