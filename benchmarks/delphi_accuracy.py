"""The default Delphi on the authors' public synthetic cohort, by their measure, from the files to `auc`.

python benchmarks/delphi_accuracy.py FOLDER

FOLDER holds train.bin, val.bin and labels.csv of github.com/gerstung-lab/Delphi.
"""

import json
import sys
import tempfile
from pathlib import Path

import polars as pl
from measuring import measure

FEWEST_CASES = 100
_STUDY = """
[cohorts.public]
source = "delphi-bin"
path = {path}
[evaluation]
ages = [40, 80]
min_band_cases = 1
gap_months = [0, 12]
"""

with tempfile.TemporaryDirectory() as name:
    study = Path(name) / "study.toml"
    study.write_text(_STUDY.format(path=json.dumps(str(Path(sys.argv[1]).resolve()))), encoding="utf-8")
    cost = measure(sys.executable, "-m", "lifecourse", "run", study, "--select", "auc")
    auc = pl.read_parquet(study.parent / "out" / "public" / "auc" / "cutoff=none" / "data.parquet")
common = auc.filter(pl.col("n_cases") >= FEWEST_CASES, sex="both")
print(common.group_by("model", "gap_months").agg(diseases=pl.len(), auc=pl.mean("auc")).sort("model", "gap_months"))
print(f"{cost.seconds:.0f} s, {cost.peak_gb:.1f} GB")
