"""Extracts that lack something that rates need."""

import re
from datetime import date

import numpy as np
import polars as pl
import pytest
from danish_delivery import FILES, write_delivery
from small_files import study_of
from studies import build, table
from worlds import Population, World, world_study

from lifecourse.assets.errors import InputError

ENDS = {"lpr_adm.csv": "pnr,recnum,d_inddto,d_uddto 007100001,1,2001-01-01,2001-01-02 007100002,2,2002-02-02,"}
ENDS["lpr_diag.csv"] = "recnum,c_diag,c_diagtype,c_diagmod 1,DI219,A, 2,DE119,A,"
MOVES = {"vnds.csv": "pnr,indud_kode,haend_dato 007100001,U,2010-01-01"}
DEATHS = {"dod.csv": "pnr,doddato 007100002,2012-01-01"}
OLD_CERTIFICATES = {"dodsaars.csv": "pnr,d_dodsdto,c_dod1 007100001,2001-06-01,I219"}
UKB = "eid,31-0.0,34-0.0,130708-0.0\n7100001,0,1950,2012-01-01\n"
BIN = np.array([(1, 0, 1), (1, 20_000, 3)], "<u4").tobytes(), np.array([(2, 0, 2), (2, 20_000, 3)], "<u4").tobytes()
BIN_FILES = {"train.bin": BIN[0], "val.bin": BIN[1], "labels.csv": "Padding\nNo event\nFemale\nMale\nI10\nDeath\n"}


def without_deaths(folder):
    population = Population(World(people=300, death_rate=0))
    population.people = population.people.select("person_id", "sex", "birth_date")
    return world_study(folder, population)


@pytest.mark.parametrize(
    ("write", "line"),
    [
        (write_delivery, '["long_contacts", "unconfirmed_diagnoses", "unseen_deaths", "unseen_migrations"]'),
        (lambda folder: write_delivery(folder, ENDS | MOVES | {"dod.csv": "pnr,doddato"}), '["unseen_deaths"]'),
        (lambda folder: study_of(folder, {"main.csv": UKB}, "ukb", follow_up_end="2022-12-31"), '["unseen_deaths"]'),
        (lambda folder: study_of(folder, BIN_FILES, "delphi-bin"), '["time_after_last_token"]'),
        (without_deaths, '["unseen_deaths"]'),
    ],
    ids=["denmark", "an empty register", "ukb", "delphi-bin", "events"],
)
def test_rates_alone_are_refused_until_the_study_declares_that_nothing_is_missed(tmp_path, write, line):
    build(study := write(tmp_path), select=["people"])
    with pytest.raises(InputError, match=re.escape(f"assume_no = {line}")):
        build(study, select=["at_risk"])
    study.write_text(study.read_text().replace("\nsource =", f"\nassume_no = {line}\nsource ="))
    assert {"at_risk", "people"} & build(study, select=["at_risk"]) == {"at_risk"}


def test_a_whole_danish_delivery_needs_no_declaration(tmp_path):
    assert "at_risk" in build(write_delivery(tmp_path, ENDS | MOVES | DEATHS), select=["at_risk"])


@pytest.mark.parametrize(
    ("files", "column"),
    [
        ({"lpr_diag.csv": "recnum,c_diag,c_diagmod 1,DI219, 2,DE119,"}, "c_diagtype"),
        ({"lpr_diag.csv": FILES["lpr_diag.csv"]}, "c_diagmod"),
        (
            {
                "kontakter.csv": "cpr,dw_ek_kontakt,dato_start,dato_slut 007100001,1,2020-01-01,2020-01-02",
                "diagnoser.csv": "dw_ek_kontakt,diagnosekode,diagnosetype 1,DJ45,A",
            },
            "senere_afkraeftet",
        ),
    ],
    ids=["referral", "suspected", "refuted"],
)
def test_rates_are_refused_where_unconfirmed_diagnoses_would_count(tmp_path, files, column):
    with pytest.raises(InputError, match=rf'(?s){column}.*assume_no = \["unconfirmed_diagnoses"\]'):
        build(write_delivery(tmp_path, ENDS | MOVES | DEATHS | files), select=["at_risk"])


def test_records_from_1995_need_no_modifier(tmp_path):
    files = ENDS | MOVES | DEATHS | {"lpr_diag.csv": FILES["lpr_diag.csv"]}
    assert "at_risk" in build(write_delivery(tmp_path, files, records_start=date(1995, 1, 1)), select=["at_risk"])


def test_certificates_alone_serve_for_their_own_years(tmp_path):
    files = ENDS | MOVES | OLD_CERTIFICATES
    with pytest.raises(InputError, match="follow_up_end to 2001-12-31"):
        build(write_delivery(tmp_path / "later", files), select=["at_risk"])
    study = write_delivery(tmp_path, files, follow_up_end=date(2001, 12, 31), cutoffs=[])
    assert "at_risk" in build(study, select=["at_risk"])


def test_with_no_date_of_recruitment_no_time_counts_before_it_closed(tmp_path):
    main = "eid,31-0.0,34-0.0,40000-0.0,130708-0.0\n7100001,0,1950,,2012-01-01\n7100002,0,1950,2009-01-01,2001-01-01\n"
    build(study := study_of(tmp_path, {"main.csv": main}, "ukb", follow_up_end="2022-12-31"), select=["at_risk"])
    starts = table(study, "at_risk").select("person_id", "from_age_days").unique().rows()
    assert starts == [("7100001", (date(2010, 10, 1) - date(1950, 7, 1)).days)]


def test_leaving_out_those_with_a_cancer_leaves_its_rates_as_they_are(tmp_path):
    """The years before entry have no cancer by choice. Counted as time at risk, they gave an E/O of about 0.8."""
    population = Population(World(people=20_000, diseases=8, rate=0.02, recruited=(2006, 2010)))
    cohort = {"cutoffs": [date(2015, 12, 31)], "eligibility": {"without": "C00-C97"}}
    study = world_study(tmp_path, population, cohort, evaluation={"horizon_years": [5]})
    build(study, select=["longitudinal_age_sex"])
    cancers = table(study, "longitudinal_age_sex").filter(pl.col("outcome").str.contains(r"^C\d"), population="all")
    assert table(study, "people").height < 0.95 * population.people.height
    assert cancers["n_cases"].sum() > 1000
    assert cancers["expected_cases"].sum() / cancers["n_cases"].sum() == pytest.approx(1, abs=0.1)
