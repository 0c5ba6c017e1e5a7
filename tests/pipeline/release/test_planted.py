"""One study with planted rarities, released and then read as an output checker would."""

import csv
import hashlib
import itertools
import json
import re
import shutil
import subprocess
from collections import defaultdict

import numpy as np
import planted_study as planted
import polars as pl
import pytest
from commands import fail, succeed
from manual import ROOT, blocks
from studies import build, content_hashes, table

import lifecourse
from lifecourse.assets.engine.database import connect
from lifecourse.assets.engine.upkeep import tidy_store
from lifecourse.assets.plan import Plan
from lifecourse.assets.report.load import gather
from lifecourse.assets.report.page import write_report
from lifecourse.assets.study import load_study
from lifecourse.release import export
from lifecourse.release.allowed import SHEETS
from lifecourse.release.load import read_release

COUNT = re.compile(r"n_(?!bands|subgroups|diseases)\w+|count|out_of|internal_n_cases")
QUOTIENTS = (  # a share or rate, and the count that it gives when multiplied by the third
    ("observed_risk", "n_cases", "n_people"),
    ("observed_rate_per_year", "n_cases", "person_years"),
    ("rate_per_year", "n_cases", "person_years"),
    ("share", "count", "out_of"),
    ("share_hit", "n_hits", "n_cases"),
)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    study = planted.planted_study(tmp_path_factory.mktemp("planted"))
    build(study, until="evaluation")
    succeed("release", study)
    return study


@pytest.fixture(scope="module")
def release(built):
    return built.parent / "out" / "release"


@pytest.fixture(scope="module")
def unprotected(built):
    study = load_study(built)
    return gather(study, Plan(study).steps, connect(built.parent / "spill", 1, 1))


@pytest.fixture
def study(built, tmp_path):
    return shutil.copytree(built.parent, tmp_path / "copy") / built.name


def csv_tables(folder):
    paths = (path for path in folder.glob("*.csv") if path.stem not in ("checklist", "dictionary"))
    return {path.stem: pl.read_csv(path, infer_schema_length=None).to_dicts() for path in paths}


def page_tables(path):
    """The rows of each figure and searchable table, from the page's JSON."""
    scripts = re.findall(r'<script[^>]*type="application/json"[^>]*>(.*?)</script>', path.read_text("utf-8"), re.DOTALL)
    found = {}
    for number, block in enumerate(map(json.loads, scripts)):
        columns = {
            name: cells
            if isinstance(cells, list)
            else [None if at is None else cells["texts"][at] for at in cells["places"]]
            for name, cells in block.get("rows", {}).items()
        }
        found[number] = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return found


def faults(tables):
    """The kinds of disclosure in these tables. It knows what was planted, and nothing of the rules."""
    found, counts_of = set(), defaultdict(set)
    for row in itertools.chain(*tables.values()):
        counts = {name: n for name, n in row.items() if COUNT.fullmatch(name) and isinstance(n, int | float)}
        disease = row.get("code") or row.get("outcome")
        counts_of[disease] |= set(counts.values())
        if any(0 < n < 5 for n in counts.values()):
            found.add("a small count")
        if 0 in counts.values():
            found.add("a zero")
        if any(value in planted.RARE for value in row.values() if isinstance(value, str)):
            found.add("a rare disease")
        if disease != "all_diseases" and 0 <= counts.get("n_people", np.inf) - counts.get("n_cases", -np.inf) < 5:
            found.add("nearly everybody")
        if disease == planted.ALL_BUT_TWO and row.get("auc") is not None and "gap_months" in row:
            found.add("an AUC with two controls")
        if disease == planted.RARE_IN_WINDOW and row.get("horizon_years"):
            found.add("a figure of three cases")
        if (
            disease == planted.MOSTLY_WOMEN
            and "gap_months" in row
            and "female" in (row.get("sex"), row.get("subgroup"))
        ):
            found.add("the AUC of three men, from that of women and of both")
        for quotient, above, below in QUOTIENTS:
            if row.get(quotient) and row.get(below):
                implied = row[quotient] * row[below]
                if row.get(above, 0) is None or abs(implied - 5 * round(implied / 5)) > 0.006 * implied:
                    found.add("an exact count from a ratio")
    # Across every table, model, sex, gap, population and cut-off of a disease; and among the counts of no disease.
    for counts in counts_of.values():
        pairs = np.subtract.outer(list(counts), list(counts))
        if any(((differences > 0) & (differences < 5)).any() for differences in (pairs, *(pairs - n for n in counts))):
            found.add("a small count by subtraction")
    return found


def test_the_checker_finds_every_kind_of_fault_in_unprotected_tables(unprotected, tmp_path):
    assert faults({name: rows.to_dicts() for name, rows in unprotected.tables.items()}) == {
        *("a small count", "a zero", "a rare disease", "nearly everybody", "an AUC with two controls"),
        *("a figure of three cases", "the AUC of three men, from that of women and of both"),
        *("an exact count from a ratio", "a small count by subtraction"),
    }
    write_report(unprotected, tmp_path)
    assert {"a small count", "a rare disease", "a small count by subtraction"} <= faults(
        page_tables(tmp_path / "index.html")
    )


def test_and_none_in_the_release_or_its_page(release):
    assert faults(csv_tables(release)) == set()
    in_page = page_tables(release / "index.html")
    assert any(row.get("n_cases") for rows in in_page.values() for row in rows)
    assert faults(in_page) == set()


@pytest.mark.parametrize(
    ("name", "chosen", "whole", "part", "truth"),
    [
        ("auc", {"code": planted.MOSTLY_WOMEN, "cutoff": planted.CUTOFFS[0]}, {"sex": "both"}, {"sex": "female"}, 3),
        ("auc", {"code": planted.SLOWLY_GROWING, "sex": "both"}, *({"cutoff": c} for c in planted.CUTOFFS[::-1]), 2),
        (
            "longitudinal",
            {"outcome": planted.MOSTLY_VALIDATION, "cutoff": planted.CUTOFFS[1]},
            *({"population": "all"}, {"population": "validation"}, 2),
        ),
    ],
)
def test_suppression_alone_would_give_the_planted_counts_back(unprotected, release, name, chosen, whole, part, truth):
    def difference(rows):
        counts = [rows.filter(**chosen, **side)["n_cases"].max() for side in (whole, part)]
        return None if None in counts else counts[0] - counts[1]

    assert difference(unprotected.tables[name].filter(pl.col("n_cases") >= 5)) == truth
    assert difference(pl.read_csv(release / f"{name}.csv")) in (None, 0, 5)


def test_no_file_has_an_id_a_rare_code_a_path_or_the_hash_of_a_table(built, release):
    hashes = [found for name, found in content_hashes(release.parent).items() if name.startswith("c/")]
    files = [path for path in release.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".csv", ".json", ".html", ".md"}
    for path in files:
        # The page holds a plotting library, with numbers and names of its own.
        text = re.sub(r"<script(?![^>]*application/json).*?</script>", "", path.read_text("utf-8"), flags=re.DOTALL)
        assert not re.search(r"(?<![\w.])7[12]\d{5}(?!\w)", text), path.name
        assert not re.search(rf"\b({'|'.join(planted.RARE)})\b", text), path.name
        assert str(built.parent) not in text and not [found for found in hashes if found[:12] in text], path.name


def test_the_description_has_no_exact_count_of_people(unprotected, release):
    counts = unprotected.tables["population"].select("n_people", "n_female", "n_diagnoses").unpivot()["value"]
    exact = {str(n) for n in counts if n % 5}
    assert len(exact) > 5
    assert not exact & set(re.findall(r"(?<![\w.])\d+(?![\w.])", (release / "release.json").read_text("utf-8")))


def test_common_diseases_keep_their_results(built, unprotected, release):
    for name, disease in (("auc", "code"), ("longitudinal", "outcome")):
        key = ["cutoff", *SHEETS[name].suite.key]
        before = unprotected.tables[name].filter(pl.col(disease).is_in(planted.COMMON))
        after = before.join(pl.read_csv(release / f"{name}.csv"), key)
        assert len(after) == len(before) > 30
        assert (after["auc"] - after["auc_right"]).abs().max() <= 0.005
        assert (after["n_cases"] - after["n_cases_right"]).abs().max() == 2
        assert (after["ci_low_right"] <= after["ci_low"] + 1e-6).all()
    pooled = pl.read_csv(release / "incidence.csv").filter(code="I10", sex="male", age_years=62, model="delphi")
    years = table(built, "incidence").filter(
        pl.col("age_years").is_between(60, 64), code="I10", sex="male", model="delphi"
    )
    assert pooled["n_cases"].sum() == pytest.approx(years["n_cases"].sum(), abs=4)
    assert pooled["expected_cases"].sum() == pytest.approx(years["expected_cases"].sum(), rel=0.02)


def test_the_checklist_has_every_file_and_the_dictionary_every_column(release):
    listed = pl.read_csv(release / "checklist.csv")
    files = {path.relative_to(release).as_posix(): path for path in release.rglob("*") if path.is_file()}
    del files["checklist.csv"]
    assert dict(listed.select("file", "sha256").rows()) == {
        name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items()
    }
    assert "rounded to the nearest 5" in listed.filter(file="auc.csv")["rule"].item()
    columns = pl.read_csv(release / "dictionary.csv")
    for name in csv_tables(release):
        assert columns.filter(table=name)["column"].to_list() == pl.read_csv(release / f"{name}.csv").columns


def test_a_name_that_is_a_formula_stays_text_and_comes_back(release):
    for path in release.glob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            cells = {cell for row in csv.reader(file) for cell in row}
        assert not [cell for cell in cells if re.match(r"[=+@]|-(?![\d.]+$)", cell)], path.name
    assert planted.FORMULA in read_release(release).results.tables["longitudinal"]["outcome"]
    assert "<b>heart</b>" not in (release / "index.html").read_text("utf-8")


def test_the_page_is_that_of_the_files_alone(release, tmp_path):
    shutil.copytree(release, tmp_path / "left", ignore=shutil.ignore_patterns("*.html", "*.md"))
    succeed("report", tmp_path / "left", "--output", tmp_path / "again")
    assert (tmp_path / "again" / "index.html").read_bytes() == (release / "index.html").read_bytes()


def test_models_leave_only_when_asked_for_without_rare_codes_and_stay_until_deleted(study, release):
    assert not (release / "models").exists()
    folder = study.parent / "out" / "release"
    said = succeed("release", study, "--model")
    assert "Warning: Trained models" in said and "other numbers" not in said
    assert "NOT PROTECTED" in (folder / "checklist.csv").read_text("utf-8")
    bundle = f"c/delphi/cutoff={planted.CUTOFFS[0]}"
    ours, theirs = (lifecourse.load_model(root / bundle) for root in (study.parent / "out", folder / "models"))
    history = (["female", "I10"], [0, 20_000])
    assert set(planted.RARE) == set(ours.vocabulary) - set(theirs.vocabulary)
    assert not re.search(
        "|".join(f'"{code}"' for code in planted.RARE), (folder / "models" / bundle / "model.json").read_text()
    )
    kept = [ours.vocabulary.index(token) for token in theirs.vocabulary]
    np.testing.assert_allclose(ours.logits(*history)[:, kept], theirs.logits(*history), atol=1e-5)
    assert theirs.description["provenance"]["released_from_sha256"] == ours.description["weights_sha256"]
    assert theirs.description["training"]["n_weights"] != ours.description["training"]["n_weights"]
    for model, is_rounded in ((ours, False), (theirs, True)):
        counts = [model.description["training"][name] for name in ("n_people", "n_tuning_people", "n_tokens")]
        assert all(n % 5 == 0 for n in counts) == is_rounded
    withheld = ours.description["provenance"].keys() - theirs.description["provenance"].keys()
    assert withheld == {"content_hashes", "enrolment", "people_hash"}, "Decide in pipeline/release/facts.py"

    (folder / "mine.csv").write_text("n\n1\n")
    assert "mine.csv: this file was added" in fail("release", study)
    (folder / "mine.csv").unlink()
    (left_by_a_kill := study.parent / "out/.staging/release/new").mkdir(parents=True)
    (left_by_a_kill / "half.csv").touch()
    with_models = (folder / "checklist.csv").read_bytes()
    assert "is kept as an earlier release wrote it" in succeed("release", study)
    assert (folder / "checklist.csv").read_bytes() == with_models
    shutil.rmtree(folder / "models")
    assert "Warning" not in succeed("release", study)
    assert (folder / "checklist.csv").read_bytes() == (release / "checklist.csv").read_bytes()
    assert sorted(path.name for path in folder.iterdir()) == sorted(path.name for path in release.iterdir())


def test_another_min_count_needs_no_run_and_warns_of_the_release_before(study):
    study.write_text(study.read_text() + "[release]\nmin_count = 20\n")
    assert "two releases" in succeed("release", study)
    counts = pl.read_csv(study.parent / "out" / "release" / "longitudinal.csv")["n_cases"]
    assert counts.min() == 40 and (counts % 20 == 0).all()


def test_stale_tables_are_refused_and_the_last_release_stays(study, release):
    study.write_text(study.read_text().replace("min_band_cases = 1", "min_band_cases = 2"))
    assert re.search("auc.* is stale: the setting .* Run `lifecourse run`", fail("release", study))
    assert (study.parent / "out/release/checklist.csv").read_bytes() == (release / "checklist.csv").read_bytes()


def test_a_withdrawal_stops_a_release_and_takes_its_models_back(study):
    # The second is of a cut-off that has been removed since.
    for cutoff in (planted.CUTOFFS[0], "2010-01-01"):
        (bundle := study.parent / f"out/release/models/c/delphi/cutoff={cutoff}").mkdir(parents=True)
        (bundle / "weights.safetensors").touch()
    (study.parent / "gone.txt").write_text("7100003\n")
    study.write_text(study.read_text().replace("[cohorts.c]", '[cohorts.c]\nwithdrawals = "gone.txt"'))
    assert "stale" in fail("release", study, "--model")
    tidy_store(load_study(study))
    assert "withdrawn" in fail("release", study, "--model")
    assert not list(study.parent.glob("out/release/**/*.safetensors"))


def test_a_failure_midway_leaves_the_last_release_whole(study, release, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(export, "write_report", full_disk)
    assert "is full" in fail("release", study, "--model")
    assert sorted(path.name for path in (study.parent / "out/release").iterdir()) == sorted(
        path.name for path in release.iterdir()
    )
    assert not list(study.parent.glob("out/.staging/*"))


def test_a_study_that_is_not_built_or_only_in_part(tmp_path):
    study = planted.planted_study(tmp_path)
    assert "nothing has been built" in fail("release", study)
    build(study, until="extract")
    assert "the release is partial" in succeed("release", study)
    assert set(csv_tables(tmp_path / "out" / "release")) == {"attrition", "code_names", "quality_profile"}
    assert "no model" in fail("release", study, "--model")


def examples(language):
    """The examples of the page for analysts, for this study's cohort."""
    return [text.replace("ukb", "c") for kind, text in blocks(ROOT / "docs" / "analysts.md") if kind == language]


def assert_is_right(result, study):
    if "mean_auc" in result.columns:
        wanted = defaultdict(list)
        for path in study.parent.glob("out/c/auc/*/data.parquet"):
            for row in pl.read_parquet(path, hive_partitioning=False).to_dicts():
                if row["n_cases"] >= 100 and (row["sex"], row["gap_months"]) == ("both", 0):
                    wanted[path.parent.name.removeprefix("cutoff="), row["model"]].append(row["auc"])
        wanted = [(*key, len(aucs), np.mean(aucs)) for key, aucs in sorted(wanted.items())]
    elif "median_age_years" in result.columns:
        people = {row["person_id"]: row for row in table(study, "people").to_dicts()}
        ages = defaultdict(list)
        for person, day in table(study, "diagnoses").filter(code="I10").select("person_id", "date").rows():
            ages[people[person]["sex"]].append((day - people[person]["birth_date"]).days / 365.25)
        wanted = [(sex, len(found), np.median(found)) for sex, found in sorted(ages.items())]
    else:
        rows = read_release(study.parent).results.tables["longitudinal"].filter(model="delphi", population="validation")
        wanted = [(row["cutoff"], row["outcome"], row["n_cases"] / row["expected_cases"]) for row in rows.to_dicts()]
    found = sorted((str(first), *rest) for first, *rest in result.rows())
    assert len(found) > 1 and found == [(*row[:-1], pytest.approx(row[-1])) for row in wanted]


@pytest.mark.parametrize("number", range(len(examples("python"))))
def test_an_analysts_example_in_python(built, number, monkeypatch):
    monkeypatch.chdir(built.parent)
    names = {}
    exec(examples("python")[number], names)
    assert_is_right(pl.DataFrame(names["result"]), built)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
@pytest.mark.parametrize("number", range(len(examples("r"))))
def test_an_analysts_example_in_r(built, number, tmp_path):
    script, result = tmp_path / "example.R", tmp_path / "result.csv"
    script.write_text(examples("r")[number] + "write.csv(result, commandArgs(TRUE), row.names = FALSE)\n")
    subprocess.run(["Rscript", script, result], cwd=built.parent, check=True, capture_output=True)
    assert_is_right(pl.read_csv(result), built)


def test_the_output_folder_has_a_dictionary_of_every_stored_column(built):
    described = set(pl.read_csv(built.parent / "out" / "dictionary.csv").select("table", "column").rows())
    for path in built.parent.glob("out/c/**/data.parquet"):
        name = path.relative_to(built.parent / "out" / "c").parts[0]
        name = "predictions_MODEL" if name.startswith("predictions_") else re.sub("(?<=.)_(delphi|age_sex)$", "", name)
        assert {(name, column) for column in pl.read_parquet_schema(path)} <= described, name
