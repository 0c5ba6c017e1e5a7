import json
import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from studies import build, table

from lifecourse.assets.study import load_study
from lifecourse.simulator import LAYOUTS, simulate, simulation


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("source", "layout"), [(source, layout) for source in LAYOUTS for layout in LAYOUTS[source]])
def test_every_layout_holds_one_population_and_a_valid_study(simulated, source, layout):
    folder = simulated(source, 300, layout)
    for name in ("people", "first_occurrences"):
        found, default = (pl.read_parquet(f / f"truth/{name}.parquet") for f in (folder, simulated(source, 300)))
        assert_frame_equal(found, default)
    cohort = load_study(folder).cohorts[source]
    assert (cohort.source, cohort.is_simulated) == ("events" if source == "null" else source, True)
    assert {*json.loads((folder / "SIMULATED.json").read_text())["files"], "SIMULATED.json"} == set(contents(folder))


@pytest.mark.parametrize("layout", LAYOUTS["null"])
def test_the_null_world_is_read_as_its_truth(tmp_path, layout):
    simulate("null", tmp_path, 500, 0, layout)
    build(tmp_path / "study.toml", select=["first_occurrences"])
    for name in ("people", "first_occurrences"):
        truth = pl.read_parquet(tmp_path / f"truth/{name}.parquet")
        assert_frame_equal(table(tmp_path / "study.toml", name).select(truth.columns), truth, check_row_order=False)


@pytest.mark.parametrize(("source", "layout"), [("ukb", "baskets"), ("denmark", "lpr2"), ("mimic", "zip")])
def test_the_seed_alone_decides_the_bytes(simulated, tmp_path, source, layout):
    simulate(source, tmp_path, 300, 8, layout)
    other = contents(tmp_path)
    simulate(source, tmp_path, 300, 7, layout)
    assert contents(tmp_path) == contents(simulated(source, 300, layout))
    assert other["truth/people.parquet"] != contents(tmp_path)["truth/people.parquet"]


@pytest.mark.parametrize("source", LAYOUTS)
def test_one_person_is_enough(tmp_path, source):
    simulate(source, tmp_path, 1, 0)
    assert len(pl.read_parquet(tmp_path / "truth/people.parquet")) == 1


@pytest.mark.parametrize(
    ("source", "file", "key"),
    [
        ("denmark", "bef.csv", "pnr"),
        ("denmark", "lpr_adm.csv", "recnum"),
        ("mimic", "hosp/admissions.csv.gz", "hadm_id"),
        ("mimic", "hosp/transfers.csv.gz", "transfer_id"),
    ],
)
def test_keys_stay_unique_across_chunks(tmp_path, monkeypatch, source, file, key):
    monkeypatch.setattr(simulation, "CHUNK_PEOPLE", 100)
    simulate(source, tmp_path, 301, 0)
    keys = pl.read_csv(tmp_path / file, infer_schema=False)[key]
    assert keys.n_unique() == len(keys) >= 301
    assert keys.str.contains(r"^\d+$").all()


def test_a_new_simulation_replaces_only_the_files_of_the_last(tmp_path):
    simulate("mimic", tmp_path, 20, 0)
    (tmp_path / "notes.txt").write_text("mine")
    simulate("ukb", tmp_path, 20, 0)
    assert {path.name for path in tmp_path.iterdir() if not path.name.startswith(("hesin", "gp_"))} == {
        *("SIMULATED.json", "study.toml", "truth", "ukb_simulated.tab", "notes.txt")
    }


@pytest.mark.parametrize("marker", [None, "not JSON", '{"files": []}', '{"format_version": 1, "files": ["../kept"]}'])
def test_someone_elses_folder_is_refused_and_left_alone(tmp_path, marker):
    folder = tmp_path / "extract"
    folder.mkdir()
    (tmp_path / "kept").write_text("mine")
    (folder / "study.toml").write_text("mine")
    if marker:
        (folder / "SIMULATED.json").write_text(marker)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="is not empty"):
        simulate("ukb", folder, 10, 0)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"source": "finland"}, "ukb, denmark, mimic"),
        ({"layout": "2.2"}, "no layout"),
        ({"people": 0}, "from 1 to"),
        ({"people": 10**9}, "from 1 to"),
        ({"seed": -1}, "0 or more"),
        ({"columns": 10**6}, "from 0 to 2,500"),
        ({"diagnoses_per_person": 30}, "applies to denmark"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        simulate(**{"source": "ukb", "folder": tmp_path / "new", "people": 10, "seed": 0, **change})
    assert not (tmp_path / "new").exists()


def test_the_hazards_and_true_rates_need_only_numpy_and_pyarrow():
    imports = "import sys, lifecourse.simulator.truth, lifecourse.simulator.effects; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", imports], capture_output=True, text=True, check=True).stdout.split()
    assert not {"polars", "pandas", "pyreadstat", "torch", "duckdb", "lifecourse.assets"} & set(loaded)
