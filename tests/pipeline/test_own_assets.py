"""The page on adding one's own assets, followed to the letter."""

import runpy
from collections import Counter
from datetime import date
from pathlib import Path

import dagster as dg
import pandas as pd
import polars as pl
import pytest
from daemon import failure_of
from manual import ROOT, blocks
from studies import build, content_hashes, events_study, random_population, write_study

from lifecourse.definitions import defs

CUTOFFS = [date(2012, 1, 1), date(2018, 1, 1)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    events_study(folder, *random_population(40))
    build(study_in(folder), select=["sequences"])
    return folder


def study_in(folder, **sections):
    return write_study(folder, {"ukb": {"source": "events", "path": "extract", "cutoffs": CUTOFFS}}, **sections)


@pytest.fixture
def study(folder, monkeypatch):
    monkeypatch.setenv("LIFECOURSE_STUDY", str(study_in(folder)))


def materialise(definitions, name, cutoff=None):
    with dg.instance_for_test() as instance:
        instance.add_dynamic_partitions("ukb_cutoffs", [*map(str, CUTOFFS), "2020-01-01"])
        job = definitions.resolve_implicit_global_asset_job_def().get_subset(asset_selection={dg.AssetKey(name)})
        return job.execute_in_process(instance=instance, partition_key=cutoff, raise_on_error=False)


def stored(folder, name, cutoff):
    return pl.read_parquet(folder / "out" / "ukb" / name / f"cutoff={cutoff}" / "data.parquet", hive_partitioning=False)


def test_the_pages_asset_gets_its_own_cutoff_and_no_stale_table(folder, study):
    (code,) = (text for language, text in blocks(ROOT / "docs/own-assets.md") if language == "python")
    (folder / "mine.py").write_text(code)
    definitions = runpy.run_path(str(folder / "mine.py"))["defs"]
    dg.Definitions.validate_loadable(definitions)

    assert materialise(definitions, "token_counts", "2012-01-01").success
    split = dict(stored(folder, "splits", CUTOFFS[0]).select("person_id", "split").rows())
    rows = stored(folder, "sequences", CUTOFFS[0]).select("person_id", "token").rows()
    expected = Counter(token for person, token in rows if split[person] == "train")
    assert dict(pl.read_csv(folder / "token_counts_2012-01-01.csv").rows()) == expected

    assert "cutoff=2020-01-01 is missing" in failure_of(materialise(definitions, "token_counts", "2020-01-01"))
    study_in(folder, split={"seed": 1})
    assert "is stale" in failure_of(materialise(definitions, "token_counts", "2018-01-01"))
    assert not (folder / "token_counts_2018-01-01.csv").exists()


def test_each_type_is_loaded_and_nothing_is_written(folder, study):
    given, before = {}, content_hashes(folder / "out")
    tables = {"splits": "splits", "people": "people", "file": "diagnoses"}

    @dg.asset(ins={name: dg.AssetIn(["ukb", of]) for name, of in tables.items()}, io_manager_key="lifecourse_tables")
    def mine(splits, people: pd.DataFrame, file: Path):
        given.update(splits=splits, people=people, file=file)
        return people

    @dg.asset(ins={"people": dg.AssetIn(["ukb", "people"])})
    def mistyped(people: list): ...

    definitions = dg.Definitions.merge(defs(), dg.Definitions([mine, mistyped]))
    assert "only reads" in failure_of(materialise(definitions, "mine"))
    assert "cannot be loaded as that type" in failure_of(materialise(definitions, "mistyped"))
    assert Counter(given["splits"]["cutoff"]) == {day: stored(folder, "splits", day).height for day in CUTOFFS}
    assert isinstance(given["people"], pd.DataFrame) and len(given["people"]) == 40
    assert given["file"] == folder / "out" / "ukb" / "diagnoses" / "data.parquet"
    assert content_hashes(folder / "out") == before
