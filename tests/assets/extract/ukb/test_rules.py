"""Each rule, on a few people. Unless a row says otherwise, a woman born in March 1950 and recruited on 2008-05-06."""

import json
import re
import shutil
import tomllib
from datetime import date, timedelta

import polars as pl
import pytest
import simple_icd_10
from studies import dropped, manifest, table

from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.ukb.icd9 import icd9_categories

I10, I10_SOURCE, E11 = "131286-0.0", "131287-0.0", "130708-0.0"
ILL = {I10: "2010-01-02"}


def diagnoses(study, *columns):
    """By the person's number, from 1."""
    rows = table(study, "diagnoses").select(
        pl.col("person_id").cast(int) % 1000, "code", pl.col("date").cast(str), *columns
    )
    return sorted(rows.iter_rows())


def column(study, name, of="people"):
    values = table(study, of).sort("person_id")[name]
    return (values.cast(str) if values.dtype == pl.Date else values).to_list()


def notes(study, name="people"):
    return " ".join(manifest(study, f"ukb/{name}")["notes"])


def refusal(extract, *arguments, **settings):
    with pytest.raises(InputError) as refused:
        extract(*arguments, **settings)
    assert not re.search(r"7[12]\d{5}", str(refused.value))
    return str(refused.value)


def test_placeholder_dates_and_their_sentences(extract):
    sentences = [
        "no event date",
        "event date before participant's date of birth",
        "event date matching participant's date of birth",
        "event date after participant's date of birth and falls in the same calendar year as date of birth",
        *["event date in the future and is presumed to be a place-holder or other system default"] * 2,
    ]
    days = ["1900-01-01", "1901-01-01", "1902-02-02", "1903-03-03", "1909-09-09", "2037-07-07"]
    study = extract([{I10: day, E11: f"Code has {text}"} for day, text in zip(days, sentences, strict=True)])
    assert diagnoses(study) == [
        *((3, code, "1950-03-01") for code in ("E11", "I10")),
        *((4, code, "1950-07-31") for code in ("E11", "I10")),
    ]
    assert dropped(study, "raw_diagnoses") == {
        "placeholder: no event date": 2,
        "placeholder: before birth": 2,
        "placeholder: in the future": 4,
    }


def test_cancers_pair_by_instance_and_sources_are_kept(extract):
    study = extract(
        [
            {"40005-0.0": "2015-01-01", "40006-0.0": "C509", "40005-21.0": "2001-02-03", "40006-21.0": "C50.1\xa0Top"},
            {"40005-1.0": "1990-01-01", "40013-1.0": "1749", "40005-2.0": "1991-01-01", "40013-2.0": "1725 Melanoma"},
            {"40005-0.0": "1995-01-01", "40006-0.0": "C189", "40013-0.0": "1541", "40005-1.0": "1996-01-01"},
            {"40005-0.0": "1980-01-01", "40013-0.0": "2019", "40005-1.0": "1981-01-01", "40013-1.0": "154"},
            {"40005-0.0": "2012-01-01", "40006-0.0": "C73", "40005-1.0": "2012-01-01", "40006-1.0": "C73"},
            {"40006-3.0": "C61", **ILL, I10_SOURCE: 31, E11: "2011-01-01"},
            {**ILL, I10_SOURCE: "Death register only"},
        ]
    )
    assert diagnoses(study, "source") == [
        (1, "C501", "2001-02-03", "cancer"),
        (1, "C509", "2015-01-01", "cancer"),
        (2, "C43", "1991-01-01", "cancer"),
        (2, "C50", "1990-01-01", "cancer"),
        (3, "C189", "1995-01-01", "cancer"),
        (4, "C81", "1980-01-01", "cancer"),
        (5, "C73", "2012-01-01", "cancer"),
        (6, "E11", "2011-01-01", "first_occurrence"),
        (6, "I10", "2010-01-02", "primary_care"),
        (7, "I10", "2010-01-02", "death"),
    ]
    assert dropped(study, "raw_diagnoses") == {
        "ICD-9 code beside an ICD-10 code": 1,
        "date with no code": 1,
        "repeat of another row": 1,
    }
    assert dropped(study, "diagnoses") == {"ICD-9 code with no ICD-10 category": 1, "no date": 1}


def test_icd9_neoplasms_keep_their_behaviour_and_land_in_whos_categories():
    categories = {row["icd9"]: row["icd10"] for row in icd9_categories().to_pylist() if len(row["icd9"]) <= 4}
    blocks = {("140", "208"): ("C00", "C97"), ("230", "234"): ("D00", "D09"), ("210", "229"): ("D10", "D36")}
    for (first, last), (low, high) in blocks.items():
        targets = {category for icd9, category in categories.items() if first <= icd9[:3] <= last}
        assert targets
        assert all(low <= category <= high and simple_icd_10.is_category(category) for category in targets)
    shorter = {"1733": "C44", "2028": "C85", "2041": "C91", "2050": "C92", "2030": "C90", "2331": "D06", "2396": "D43"}
    assert shorter.items() <= categories.items()
    where_the_american_targets_stray = {"1719": "C49", "1721": "C43", "2071": "C94", "2169": "D23", "2387": "D47"}
    assert where_the_american_targets_stray.items() <= categories.items()


def test_a_source_is_read_in_any_spelling_or_else_told(extract):
    study = extract([{**ILL, I10_SOURCE: text} for text in ("PRIMARY\xa0CARE  ONLY.", "51.0", "a letter")])
    assert [source for *_, source in diagnoses(study, "source")] == ["primary_care", "self_report", "first_occurrence"]
    assert "source is missing or cannot be read: 1." in notes(study, "diagnoses")


def test_hospital_codes_go_with_the_date_in_their_slot(extract):
    dates = {"p41280_a0": "2001-01-01", "p41280_a1": "2002-02-02"}
    cells = [json.dumps(["R55", "L209"]), "R55 Syncope and collapse|L20.9 Atopic dermatitis, unspecified [eczema]"]
    rows = [{"p41270": cell, **dates} for cell in cells]
    slots = [{"eid": 7_100_003, "41270-0.0": "R55", "41270-0.1": "L209"}]
    study = extract([*rows, dates], {"slots.csv": slots}, diagnoses="hospital")
    assert diagnoses(study) == [
        (n, *each) for n in (1, 2, 3) for each in (("L209", "2002-02-02"), ("R55", "2001-01-01"))
    ]


def test_deaths_causes_and_loss(extract):
    files = {
        "death.txt": "eid\tins_index\tdsource\tsource\tdate_of_death\n7100002\t0\tE/W\t2\t03/04/2019\n"
        "7100002\t1\tE/W\t2\t05/04/2019\n7100004\t0\tSCOT\t7\t01/02/2020\n7100005\t0\tE/W\t2\t01/02/2023\n",
        "death_cause.txt": "eid\tins_index\tarr_index\tlevel\tcause_icd10\n"
        "7100002\t0\t0\t1\tC349\n7100002\t1\t0\t1\tC349\n",
    }
    dead = {"40000-0.0": "2015-06-07", "40000-1.0": "2015-06-07", "40001-0.0": "I219", "40002-0.14": "U071"}
    study = extract([dead, {}, {"191-0.0": "2012-01-01", I10: "2013-01-01"}, {"191-0.0": "2012-01-01"}, {}], files)
    assert column(study, "death_date") == ["2015-06-07", "2019-04-03", None, "2020-02-01", None]
    assert column(study, "exit_date") == ["2015-06-07", "2019-04-03", "2012-01-01", "2012-01-01", "2022-12-31"]
    assert diagnoses(study) == [(1, "I219", "2015-06-07"), (1, "U071", "2015-06-07"), (2, "C349", "2019-04-03")]
    assert dict(table(study, "diagnoses").select("code", "is_main").rows()) == {
        "I219": True,
        "U071": False,
        "C349": True,
    }
    assert dropped(study, "raw_deaths") == {"later than another date of death": 1, "repeat of another row": 1}


def test_each_register_ends_by_nation(extract):
    cancer = {"40005-0.0": "2018-01-01", "40006-0.0": "C509", I10: "2022-09-15"}
    rows = [{"54-0.0": centre, **cancer} for centre in (11010, "Glasgow", 11023, "")]
    rows += [{"54-0.0": 11010, "40000-0.0": day} for day in ("2015-01-01", "2024-09-01")]
    ends = {
        "hospital": {"england": date(2023, 3, 31), "scotland": date(2022, 8, 31), "wales": date(2022, 5, 31)},
        "cancer": {"england": date(2020, 12, 31), "scotland": date(2021, 11, 30), "wales": date(2016, 12, 31)},
        "death": date(2024, 8, 31),
    }
    study = extract(rows, follow_up_end=None, register_ends=ends)
    assert column(study, "cancer_end_date")[:5] == [
        "2020-12-31",
        "2021-11-30",
        "2016-12-31",
        "2016-12-31",
        "2020-12-31",
    ]
    assert column(study, "hospital_end_date")[:3] == ["2023-03-31", "2022-08-31", "2022-05-31"]
    assert column(study, "exit_date") == [*["2024-08-31"] * 4, "2015-01-01", "2024-08-31"]
    assert column(study, "death_date")[4:] == ["2015-01-01", None]
    assert diagnoses(study) == [(1, "C509", "2018-01-01"), (1, "I10", "2022-09-15"), (2, "C509", "2018-01-01")]
    assert dropped(study, "diagnoses") == {"after the end of its register": 5}


def test_a_register_that_ends_early_in_one_nation_is_refused_with_the_line_that_mends_it(extract):
    rows = [
        {"54-0.0": centre, "40005-0.0": cancer_end - ago, "40006-0.0": "C509"} | {"34-0.0": 1940 + ago.days % 25}
        for centre, cancer_end in ((11010, date(2022, 12, 31)), (11023, date(2016, 12, 31)))
        for ago in map(timedelta, range(0, (cancer_end - date(2008, 5, 6)).days, 4))
    ]
    rows = [row | {I10: date(2008, 5, 7) + timedelta(number * 53 % 5350)} for number, row in enumerate(rows)]
    line = "register_ends = { cancer = { england = 2022-12-31, scotland = 2022-12-31, wales = 2016-12-31 } }"
    told = refusal(extract, rows, follow_up_end=None)
    assert "no cancers in Wales after December 2016," in told and f"    {line}\n" in told
    coverage = table(extract(rows, follow_up_end=None, **tomllib.loads(line)), "coverage")
    assert coverage.filter(register="cancer", nation="wales")["month"].max() == "2016-12"


def test_lifestyle_levels_and_stand_ins(extract):
    answers = [(22, 0, 4), (22.01, 2, 3), (28, 1, 2), (28.01, -3, 1), (-1, "", -3), ("", "NO", "never.")]
    rows = [dict(zip(("21001-0.0", "1239-0.0", "1558-0.0"), each, strict=True)) for each in answers]
    study = extract([*rows, {**rows[0], **ILL, "52-0.0": "", "53-0.0": "", "53-1.0": "2013-01-01", "21001-1.0": 40}])
    assert column(study, "bmi") == ["low", "mid", "mid", "high", None, None, None]
    assert column(study, "smoking") == ["low", "mid", "high", None, None, "low", None]
    assert column(study, "alcohol") == ["low", "mid", "mid", "high", None, "low", None]
    assert column(study, "birth_date")[-2:] == ["1950-03-01", "1950-07-01"]
    assert column(study, "entry_date")[-2:] == ["2008-05-06", "2010-10-01"]
    assert "1 July" in notes(study)


def test_covariates_are_typed_and_a_refusal_is_no_number(extract):
    # field: its cells for three people
    given = {
        "21000-0.0": (3002, "Black or Black British", -3),
        "22189-0.0": (-3, -1, ""),
        "189-0.0": (9, 9, 2.5),
        "26223-0.0": (-1, "0,5", "NaN"),
        "4080-0.0": (120, "", ""),
        "4080-0.1": (130, 140, ""),
        "93-0.0": (200, "", ""),
        "20116-0.0": (2, "Current", "Prefer not to answer"),
        "3456-0.0": (20, -10, -1),
        "709-0.0": (1, 2, "Do not know"),
        "845-0.0": ("", -2, -3),
        "6138-0.0": ("[2,1]", "Other professional qualifications eg: nursing, teaching|CSEs or equivalent", -3),
        "6177-0.0": ("", -7, -1),
        "6153-0.0": (4, "", ""),
        "6153-0.1": (2, "", ""),
        "20003-0.47": (1140874930, "aspirin|olanzapine", ""),
        "20107-0.0": ("[-11,11]", "[-17,-27]", "[-17,-21]"),
        "20110-0.0": ("[10,-27]", "[-17,-27]", "[-13,-27]"),
        "20111-0.0": (1, "", ""),
        "2443-0.0": (1, "No", -1),
        "2178-0.0": (4, "Excellent", -1),
        "30700-0.0": (70.5, 88, "high"),
    }
    study = extract([{**ILL, **{name: cells[n] for name, cells in given.items()}} for n in range(3)])
    expected = {
        "ethnicity": ["pakistani", "other", None],
        "ethnic_group": ["asian", "black", None],
        "townsend": [-3, -1, 2.5],
        "prs_cvd": [-1, 0.5, None],
        "sbp_mmhg": [125, 140, None],
        "sbp_sd_mmhg": [pytest.approx(50**0.5), None, None],
        "smoking": ["heavy", "light", None],
        "smoker": [True, True, None],
        "cigarettes_per_day": [20, 0.5, None],
        "lives_alone": [True, False, None],
        "has_degree": [True, False, None],
        "education_years": [16, 0, None],
        "bp_treated": [True, False, None],
        "cholesterol_treated": [False, False, None],
        "corticosteroid": [True, False, False],
        "atypical_antipsychotic": [False, True, False],
        "erectile_dysfunction": [None] * 3,
        "parental_dementia": [True, False, None],
        "parental_parkinsons": [True, False, None],
        "family_heart_disease": [True, False, None],
        "diabetes": [True, False, None],
        "health_rating": ["poor", "excellent", None],
        "creatinine_umol_l": [70.5, 88, None],
    }
    assert table(study, "covariates").sort("person_id").select(*expected).to_dict(as_series=False) == expected
    assert dropped(study, "answers") == {"not known or not told": 12, "unreadable": 1}


def test_each_measurement_reaches_the_column_of_its_name(extract):
    # fmt: off
    fields = {
        "height_cm": 50, "bmi_kg_m2": 21001, "weight_kg": 21002, "haemoglobin_g_dl": 30020, "mcv_fl": 30040,
        "urine_albumin_mg_l": 30500, "urine_creatinine_umol_l": 30510, "albumin_g_l": 30600, "alp_u_l": 30610,
        "alt_u_l": 30620, "total_chol_mmol_l": 30690, "creatinine_umol_l": 30700, "ggt_u_l": 30730,
        "glucose_mmol_l": 30740, "hba1c_mmol_mol": 30750, "hdl_mmol_l": 30760, "ldl_mmol_l": 30780,
        "bilirubin_umol_l": 30840, "total_protein_g_l": 30860, "deprivation_england": 26410,
        "deprivation_wales": 26426, "deprivation_scotland": 26427, "prs_cvd": 26223, "prs_cad": 26227,
        "prs_iss": 26248, "prs_ad": 26206, "prs_t2d": 26285, "prs_bc": 26220, "prs_crc": 26218, "prs_pc": 26267,
    }
    # fmt: on
    values = {name: 20.5 + number for number, name in enumerate(fields)}
    study = extract([{**ILL, **{f"{fields[name]}-0.0": value for name, value in values.items()}}])
    assert table(study, "covariates").select(*fields).row(0, named=True) == values


def test_nations_ethnic_groups_and_reported_illnesses(extract):
    given = {
        "54-0.0": (11003, 11004, 11005, 11022, 11023, 11010, 10003),
        "21000-0.0": (1, 2, 3, "Chinese", 6, "British", 2004),
        "6150-0.0": (1, 2, 3, "[4,1]", -7, -3, ""),
        "6177-0.0": (1, 2, 3, "[3,2]", -7, -1, ""),
        "2090-0.0": (1, 0, -1, -3, "", "Yes", "No"),
        "p20002_i0": ("[1065,1518]", "asthma|erectile dysfunction / impotence", 1518, 1065, "[]", "", 99999),
    }
    study = extract([{**ILL, **{name: cells[n] for name, cells in given.items()}} for n in range(7)])
    yes, no = True, False
    expected = {
        "nation": ["wales", "scotland", "scotland", "wales", "wales", "england", "england"],
        "ethnic_group": ["white", "mixed", "asian", "chinese", "other", "white", "mixed"],
        "heart_attack": [yes, no, no, yes, no, None, None],
        "angina": [no, yes, no, no, no, None, None],
        "stroke": [no, no, yes, no, no, None, None],
        "hypertension": [no, no, no, yes, no, None, None],
        "cholesterol_treated": [yes, no, no, no, no, None, None],
        "insulin": [no, no, yes, yes, no, None, None],
        "seen_gp_for_depression": [yes, no, None, None, None, yes, no],
        "erectile_dysfunction": [yes, yes, yes, no, no, no, no],
    }
    assert table(study, "covariates").sort("person_id").select(*expected).to_dict(as_series=False) == expected


def test_baskets_join_on_the_id_and_conflicts_follow_the_rule(extract):
    first = [{**ILL, "21001-0.0": 30, "40005-0.0": "2001-01-01", "40006-0.0": "C509"}] * 4
    second = [
        ["eid", "p31", "p21001_i0", "p131286", "p131287", "p40005_i0", "p40006_i0"],
        [7_100_004, "Male", "", "", "", "", ""],
        [7_100_003, "", 31, "2009-01-01", "", "2005-01-01", "C189"],
        [7_100_002, "Female", "30.0", "1900-01-01", 40, "2001-01-01", "C509"],
        [-1, 0, "", "2009-01-01", "", "", ""],
    ]
    study = extract(first, {"second.csv": second})
    assert column(study, "bmi") == ["high", "high", None]
    assert diagnoses(study, "source") == [
        (1, "C509", "2001-01-01", "cancer"),
        (1, "I10", "2010-01-02", "first_occurrence"),
        (2, "C509", "2001-01-01", "cancer"),
        (2, "I10", "2010-01-02", "hospital"),
        (3, "C189", "2005-01-01", "cancer"),
        (3, "C509", "2001-01-01", "cancer"),
        (3, "I10", "2009-01-01", "first_occurrence"),
    ]
    assert dropped(study, "raw_people") == {"conflicting rows for one id": 1, "negative id": 1}
    assert "not in second.csv, taken as free of its diseases: 1." in notes(study)


def test_withdrawn_people_reach_no_table(extract, tmp_path):
    (tmp_path / "w1_20240101.csv").write_text("7100001\n")
    dead = {**ILL, "40000-0.0": "2015-01-01", "40001-0.0": "I219", "21001-0.0": 25}
    extract([dead, dead], withdrawals="w1_20240101.csv")
    tables = [pl.read_parquet(path) for path in (tmp_path / "out" / "ukb").rglob("*.parquet")]
    ids = [set(each["person_id"]) for each in tables if "person_id" in each.columns and len(each)]
    assert ids == [{"7100002"}] * 10


def test_stray_quotes_lose_no_rows_and_the_platforms_quotes_hold(extract):
    header = "f.eid\tf.31.0.0\tf.34.0.0\tf.40010.0.0\tf.131286.0.0\n"
    notes = ['"open', "NA", 'shut"']
    tab = header + "".join(f"710000{n}\t0\t1950\t{note}\t2010-01-0{n}\n" for n, note in enumerate(notes, 1)) + "\n"
    platform = 'eid\tp31\tp34\tp40010_i0\tp131286\n7100004\t0\t1950\t"two\nlines"\t2010-01-04\n'
    study = extract(files={"a.tab": tab, "b.tsv": platform}, select=["diagnoses"])
    assert diagnoses(study) == [(n, "I10", f"2010-01-0{n}") for n in (1, 2, 3, 4)]


def with_free_text(header, separator, *texts):
    """Each person has I10. Were the cell of its date moved along, it would be a date of E11."""
    rows = ([f"710000{n}", "0", "1950", text, f"2010-01-0{n}", ""] for n, text in enumerate(texts, 1))
    return "".join(separator.join(row) + "\n" for row in (header.split(), *rows))


UKBCONV, PLATFORM = "eid 31-0.0 34-0.0 40010-0.0 131286-0.0 130708-0.0", "eid p31 p34 p40010_i0 p131286 p130708"


@pytest.mark.parametrize(
    "content",
    [
        with_free_text(PLATFORM, "\t", "", '"a\ttab"', ""),
        with_free_text(PLATFORM, ",", "", '"a, b\nand c"', ""),
        with_free_text(UKBCONV, "\t", "", "", "").replace("\t\n", "\t\t\n"),
    ],
    ids=["quoted tab", "quoted comma and line end", "separator after every row"],
)
def test_free_text_moves_no_date_to_another_disease(extract, content):
    study = extract(files={"a.txt": content}, select=["diagnoses"])
    assert diagnoses(study) == [(n, "I10", f"2010-01-0{n}") for n in (1, 2, 3)]


def test_dates_in_other_spellings(extract):
    spellings = ["25/12/2010", "03/04/2011", "5 Jan 2012", "2013-06-07 00:00:00", "01/02/03", "03/03/1903"]
    study = extract([{I10: text} for text in spellings], quality={"max_unusable_share": 0.2})
    assert [day for _, _, day in diagnoses(study)] == [
        "2010-12-25",
        "2011-04-03",
        "2012-01-05",
        "2013-06-07",
        "1950-07-31",
    ]
    assert dropped(study, "diagnoses") == {"no date": 1}


@pytest.mark.parametrize(
    ("main", "files", "message"),
    [
        ([], {"a.csv": "eid,p31,p34,p131286\n"}, "a.csv: it has a header and no rows"),
        ([], {"a.tab": "f.eid\tf.31.0.0\tf.34.0.0\tf.131286.0.0\n7100001\t0\t1950\tNA\n7100002\t0"}, "cut off"),
        ([], {"a.tab": with_free_text(UKBCONV, "\t", "", "a\ttab", "")}, "line 3 has 7 cells, and the header has 6"),
        ([], {"a.csv": with_free_text(UKBCONV, ",", "a, b", "", "")}, "line 2 has 7 cells, and the header has 6"),
        ([], {"a.csv": with_free_text(UKBCONV, ",", '"open', "", 'shut"', "")}, "2 of its rows lie inside a quoted"),
        ([{**ILL, "31-0.0": ""}] * 3, {}, "people with no sex"),
        (
            [{**ILL, "40000-0.0": "2015-01-01"}] * 40,
            {"death_cause.csv": "eid,cause_icd10\n7200001,I219\n7100001,\n7100002,I219\n"},
            "causes in death_cause.csv with no code, or with an id that has no date of death: 2 of 3",
        ),
        ([{I10: ""}] * 3, {}, "No field of diagnoses holds a usable date"),
        ([{I10: "03/04/2011"}], {}, "date_order"),
        ([{I10: "soon"}] * 3, {}, "unreadable values of the first occurrences"),
        ([{**ILL, "31-0.0": sex} for sex in (1, 2, 2)], {}, "unreadable values of 31-0.0"),
        ([{**ILL, "30510-0.0": "6,500"}] * 3, {}, "unreadable values of 30510-0.0"),
        ([{**ILL, "eid": "7.1E+06"}], {}, "lost digits"),
        ([{**ILL, "eid": "7,100,001"}], {}, "gained separators"),
        ([ILL] * 3, {"b.csv": "eid,p34\n7100001,1951\n7100002,1949\n"}, "one application"),
        ([ILL] * 3, {"death.csv": "eid,date_of_death\n7200001,2015-01-01\n"}, "death.csv.*in no main table"),
        ([ILL] * 3, {"death.csv": "eid,date_of_death\n7100001,\n"}, "death.csv.*no readable date"),
        ([{}] * 30, {"b.csv": "eid,p131286\n7100001,2010-01-01\n7100002,\n"}, "people who are not in b.csv: 28"),
    ],
)
def test_refusals_name_the_cause_and_no_person(extract, main, files, message):
    assert re.search(message, refusal(extract, main, files))


def test_the_public_dummy_is_refused_for_its_impossible_dates(extract, shared_data, tmp_path):
    (tmp_path / "extract").mkdir()
    shutil.copy(shared_data / "ukb-dummy" / "dummy_ukb_main.tsv", tmp_path / "extract")
    # Only persons 1 and 2 have diagnoses. One died before birth, the other before recruitment.
    assert "died before birth or recruitment" in refusal(extract)

    study = extract(files={"more.csv": "eid,p131286\n3,2010-01-01\n"})
    assert dropped(study, "people") == {"death or entry before birth": 1, "death or exit before entry": 1, "no sex": 1}
    # As the file's first two rows have them: the earlier of two deaths, ICD-10 before ICD-9, and a code with no date.
    assert sorted(table(study, "raw_deaths").cast(str).rows()) == [("1", "1910-02-19"), ("2", "1955-02-11")]
    cancers = table(study, "raw_diagnoses").filter(source="cancer").select("person_id", "code", "date").cast(str)
    assert sorted(cancers.rows()) == [
        ("1", "C850", "1962-09-04"),
        ("1", "M4815", "1956-11-24"),
        ("2", "9626", "1910-10-04"),
        ("2", "W192", None),
    ]
    people = table(study, "people").join(table(study, "covariates"), on="person_id").sort(pl.col("person_id").cast(int))
    assert people.select("person_id", "sex", "birth_date", "ethnic_group", "sbp_mmhg").rows()[:3] == [
        ("3", "male", date(1951, 4, 1), "white", 133),
        ("4", "female", date(1956, 9, 1), "white", None),
        ("6", "male", date(1948, 2, 1), "white", None),
    ]
