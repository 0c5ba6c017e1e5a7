import csv
import json
import re
import shutil
from contextlib import nullcontext

import polars as pl
import pytest
from commands import fail, succeed
from hypothesis import given
from hypothesis import strategies as st

from lifecourse.assets.errors import InputError
from lifecourse.assets.report.results import CohortFacts, CutoffFacts, ModelFacts, Results
from lifecourse.release.allowed import SHEETS
from lifecourse.release.csv_files import read_sheet, schema_of, write_csv
from lifecourse.release.disclosure_control import protected_results
from lifecourse.release.export import write_tables
from lifecourse.release.load import joined, read_release
from lifecourse.release.rules import Rounding

CUTOFF = "2016-07-01"


def results_of(cohort, aucs, is_borrowed=False, weights="ab12", margin=0.03):
    """A cohort with these AUCs by code, each on 201 cases."""
    shared = {"cohort": cohort, "cutoff": CUTOFF, "model": "delphi", "seed": 0, "sex": "both", "gap_months": 0}
    shared |= {"sampling": "at_risk", "control_error": 0.004}
    counts = dict.fromkeys(("n_cases", "n_cases_scored", "n_controls"), 201)
    rows = [
        shared | counts | {"code": code, "auc": auc, "ci_low": auc - margin, "ci_high": auc + margin}
        for code, auc in aucs.items()
    ]
    model = ModelFacts(name="delphi", is_borrowed=is_borrowed, weights_sha256=weights)
    facts = CohortFacts(source="events", data_kind="simulated", cutoffs={CUTOFF: CutoffFacts(models=[model])})
    return Results({"auc": pl.DataFrame(rows)}, {cohort: facts})


def write(folder, results):
    folder.mkdir()
    write_tables(protected_results(results, Rounding(5)), Rounding(5), folder)
    return folder


@pytest.fixture
def here(tmp_path):
    return write(tmp_path / "here", results_of("ukb", {"E11": 0.8, "I10": 0.712, "I21": 0.75}))


def edit(path, change):
    path.write_bytes(change(path.read_bytes().decode()).encode())


def test_a_model_that_travelled_meets_its_own_cohort_again(here, tmp_path):
    there = write(tmp_path / "there", results_of("dk", {"I10": 0.7, "J45": 0.6}, is_borrowed=True, margin=0.04))
    other = write(tmp_path / "other", results_of("se", {"I10": 0.7}, is_borrowed=True, weights="cd34"))
    external = joined([read_release(path) for path in (there, here, other)]).tables["auc_external"]
    shown = ("cohort", "internal_cohort", "code", "internal_auc", "auc_difference", "difference_ci_high")
    assert external.select(shown).rows() == [("dk", "ukb", "I10", 0.712, *map(pytest.approx, (-0.012, 0.038)))]
    said = succeed("report", here, there, "--output", tmp_path / "joined")
    assert f"{there}: dk" in said and "dk" in (tmp_path / "joined" / "index.html").read_text("utf-8")


def test_a_model_that_left_without_its_rare_codes_meets_its_cohort_too(here, tmp_path):
    results = results_of("dk", {"I10": 0.7}, is_borrowed=True, weights="cd34")
    results.cohorts["dk"].cutoffs[CUTOFF].models[0].released_from_sha256 = "ab12"
    external = joined([read_release(path) for path in (write(tmp_path / "there", results), here)]).tables[
        "auc_external"
    ]
    assert external.select("cohort", "internal_cohort").rows() == [("dk", "ukb")]


def test_a_loan_within_a_study_shows_only_what_both_sides_release():
    lender, borrower = results_of("ukb", {"I10": 0.8, "I21": 0.7}), results_of("dk", {"I10": 0.7, "I21": 0.6}, True)
    is_thin = (pl.col("cohort") == "ukb") & (pl.col("code") == "I21")
    auc = pl.concat([lender.tables["auc"], borrower.tables["auc"]])
    stored = borrower.tables["auc"].with_columns(difference_ci_low=None, publication=pl.lit("p"), variant=pl.lit(""))
    tables = {
        "auc": auc.with_columns(n_cases_scored=pl.when(is_thin).then(4).otherwise(201)),
        "auc_external": stored,
        "auc_published": stored.with_columns(cohort=pl.lit("ukb"), published_auc=0.75),
    }
    left = protected_results(Results(tables, {**lender.cohorts, **borrower.cohorts}), Rounding(5)).tables
    assert left["auc_external"].select("code", "internal_n_cases", "difference_ci_low").rows() == [("I10", 200, None)]
    assert left["auc_published"].select("code", "n_cases", "auc_difference").rows() == [("I10", 200, 0.05)]


def test_cohorts_of_one_name_are_kept_apart(here, tmp_path):
    again = write(tmp_path / "again", results_of("UKB", {"I10": 0.6}, is_borrowed=True))
    third = write(tmp_path / "third", results_of("ukb-1", {"I10": 0.5}, weights="cd34"))
    results = joined([read_release(path) for path in (here, again, third)])
    assert list(results.cohorts) == ["ukb-1-1", "UKB-2", "ukb-1"]
    aucs = dict(results.tables["auc"].filter(code="I10").select("cohort", "auc").rows())
    assert aucs == {"ukb-1-1": 0.712, "UKB-2": 0.6, "ukb-1": 0.5}
    assert results.tables["auc_external"].select("cohort", "internal_cohort").rows() == [("UKB-2", "ukb-1-1")]
    assert "named twice" in fail("report", here, here / "auc.csv", "--output", tmp_path / "joined")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(".", ",").replace(CUTOFF, "01-07-2016"),
        lambda text: text.replace(CUTOFF, "42552").replace("delphi", " delphi ").replace("ukb", "ukb "),
        lambda text: text.replace(",", ", ").replace("both", "Both"),
        lambda text: text.replace(",", "\t").replace(CUTOFF, "7/1/16"),
        lambda text: "Checked on Monday,,\n\n" + text.replace("n_cases,", "N Cases,") + ",,,\nApproved\n",
        lambda text: re.sub("(?m)(?<=.)$", ",fine", text).replace(",200,", ",200.00,"),
        lambda text: text.replace(CUTOFF, f"{CUTOFF} 00:00:00").replace("0.8,", "8.00E-01,"),
    ],
)
def test_a_spreadsheet_may_save_it_again(here, saved):
    before = read_release(here).results.tables["auc"]
    edit(here / "auc.csv", saved)
    after = read_release(here)
    assert after.results.tables["auc"].equals(before) and not after.remarks


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.712", "712", 'line 3, auc "712" is outside -1 to 1'),
        ("0.712", "high", "not a plain number"),
        (",200,", ",1.200,", "separator of thousands"),
        (CUTOFF, "42553", "write it as YYYY-MM-DD"),
        ("both", "all", "not a value of that column"),
        ("I21", "I10", "an earlier row with the same labels"),
        ("gap_months", "gap", "the column gap_months is gone"),
        ("I10,", "", "line 3 has"),
        ("I10", '"I10', "a quote"),
        ("\nukb", "\nother", "no cohort of this release"),
        ("cohort", "", "no line of column names"),
    ],
)
def test_what_cannot_be_read_for_sure_is_refused(here, old, new, cause):
    edit(here / "auc.csv", lambda text: text.replace(old, new))
    with pytest.raises(InputError, match=re.escape(cause)):
        read_release(here)


@pytest.mark.parametrize(
    ("separator", "x", "y", "person_years", "read"),
    [
        (",", "1.234", "0.5", "900", 1.234),
        (";", "1.234", "0.5", "900", 1.234),
        ("\t", "1,234", "0,5", "900", 1.234),
        (";", "1.234", "0,5", "900", None),
        (";", "-1,234", "0.5", "900", None),
        (";", "1,2", "0,5", "12,345", None),
        (",", "1.2", "0.5", "12.345", None),
    ],
)
def test_a_thousand_is_never_read_as_a_fraction(tmp_path, separator, x, y, person_years, read):
    rows = [("cohort", "cutoff", "code", "x", "y", "person_years"), ("c", "none", "I10", x, y, person_years)]
    (path := tmp_path / "disease_map.csv").write_text("\n".join(map(separator.join, rows)))
    with nullcontext() if read else pytest.raises(InputError, match="separator of thousands"):
        assert read_sheet(path, SHEETS["disease_map"], {"c": ["none"]})["x"].item() == read


@pytest.mark.parametrize(("old", "new"), [(f"{CUTOFF},delphi,0,E11", ",delphi,0,E11"), ("E11,both,0", "E11,both,x")])
def test_a_row_that_has_lost_a_label_is_told_of(here, old, new):
    edit(here / "auc.csv", lambda text: text.replace(old, new))
    assert read_release(here).remarks == ["auc.csv has 2 rows, and was released with 3."]


def test_a_date_that_could_be_either_of_two_cutoffs_is_refused(here):
    edit(here / "auc.csv", lambda text: text.replace(CUTOFF, "01/07/2016"))
    with pytest.raises(InputError, match="not one cut-off"):
        read_sheet(here / "auc.csv", SHEETS["auc"], {"ukb": [CUTOFF, "2016-01-07"]})


def test_a_checker_may_strike_out_cells_rows_columns_and_files(here, tmp_path):
    rows = pl.read_csv(here / "auc.csv", infer_schema=False).filter(pl.col("code") != "E11").drop("ci_high")
    rows.with_columns(pl.col("auc").replace("0.712", "[REDACTED]"), n_cases=pl.lit("<500")).write_csv(here / "auc.csv")
    left = read_release(here).results.tables["auc"].select("code", "auc", "n_cases", "ci_high")
    assert left.rows() == [("I10", None, None, None), ("I21", 0.75, None, None)]
    assert "has 2 rows, and was released with 3" in succeed("report", here, "--output", tmp_path / "joined")
    (here / "auc.csv").unlink()
    assert "auc.csv is gone" in succeed("report", here, "--output", tmp_path / "joined")


def test_what_is_no_release_of_this_format(here, tmp_path):
    def message(path=here):
        return fail("report", path, "--output", tmp_path / "joined")

    assert "no such folder" in message(tmp_path / "nowhere")
    assert "Unpack it" in message(shutil.make_archive(tmp_path / "packed", "zip", here))
    assert "Name another" in fail("report", here, "--output", here)
    description = json.loads((here / "release.json").read_text())
    for change, cause in (
        ({"format_version": 2}, "Upgrade"),
        ({"cohorts": 3}, "damaged"),
        ({"cohorts": {"../up": description["cohorts"]["ukb"]}}, "no study gives"),
    ):
        (here / "release.json").write_text(json.dumps(description | change))
        assert cause in message()
    (here / "release.json").unlink()
    assert "has no release.json" in message()
    assert not (tmp_path / "joined").exists()


AWKWARD = st.sampled_from(
    ["=1+1", "+a", "-a", "@a", " =a", "'=a", "'a", "''", "\t=a", "5-9", "007", "a ", " a", 'a,"b"\nc', "é"]
)


@given(
    st.lists(AWKWARD | st.text("=+-@' \t\n\",;a0", min_size=1).map(lambda text: text + "z"), min_size=1, unique=True)
)
def test_text_is_no_formula_or_date_and_comes_back_unchanged(tmp_path_factory, texts):
    path, sheet = tmp_path_factory.getbasetemp() / "texts.csv", SHEETS["next_visit_centres"]
    rows = [{"cohort": "c", "cutoff": "none", "min_visits": 1, "centre": text, "gain": -0.5} for text in texts]
    written = pl.DataFrame(rows, schema_of(sheet)).sort("centre")
    write_csv(written, path)
    with path.open(encoding="utf-8", newline="") as file:
        assert not [row for row in csv.DictReader(file) if re.match(r"\s*[=+@-]|\t|5-9|007$", row["centre"])]
    assert read_sheet(path, sheet, {"c": ["none"]}).equals(written)
