"""A first extraction of 200 people, and `predict` for one, beside another release. Nearly all of it is fixed costs.

.venv/bin/python benchmarks/small_commands.py FOLDER --beside OTHER/.venv/bin/python

FOLDER is that of whole_run.py. Both releases predict with one model: by default that folder's ckpt.pt.
"""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

from measuring import Cost, measure, print_costs
from whole_run import STUDY, write_extract

_PERSON = "person_id,sex,birth_date\n1,female,1960-01-01\n"
_EVENTS = "person_id,code,date\n1,I10,2010-01-01\n1,E11,2015-01-01\n"


def costs_of(python: str, folder: Path, model: Path, repeats: int) -> tuple[Cost, Cost]:
    """The quickest of the repeats."""
    lifecourse, extractions = (python, "-m", "lifecourse"), []
    for _ in range(repeats):
        shutil.rmtree(folder / "out", ignore_errors=True)
        extractions.append(measure(*lifecourse, "run", folder, "--until", "extract"))
    predictions = []
    for _ in range(repeats):
        (folder / "risks.parquet").unlink(missing_ok=True)
        arguments = (model, folder / "one", "--at", "2019-12-31", "--output", folder / "risks.parquet")
        predictions.append(measure(*lifecourse, "predict", *arguments))
    return min(extractions, key=lambda cost: cost.seconds), min(predictions, key=lambda cost: cost.seconds)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("public", type=Path, metavar="FOLDER")
parser.add_argument("--beside", metavar="PYTHON", help="of an installation of the other release")
parser.add_argument("--model", type=Path, help="a bundle that both can open")
parser.add_argument("--repeats", type=int, default=3)
given = parser.parse_args()
model = given.model or given.public / "ckpt.pt"
pythons = ({"the other": given.beside} if given.beside else {}) | {"this checkout": sys.executable}
with tempfile.TemporaryDirectory() as name:
    write_extract(given.public, Path(name, "extract"), 200)
    Path(name, "study.toml").write_text(STUDY)
    Path(name, "one").mkdir()
    Path(name, "one", "people.csv").write_text(_PERSON)
    Path(name, "one", "events.csv").write_text(_EVENTS)
    time.sleep(2)  # a run waits for files that are younger
    costs = {label: costs_of(python, Path(name), model, given.repeats) for label, python in pythons.items()}
for place, title in enumerate(("A first extraction of 200 people", "The risks of one person")):
    print_costs(title, {label: pair[place] for label, pair in costs.items()}, baseline="this checkout")
