import re
from pathlib import Path

from studies import write_study

from lifecourse.assets.plan import Plan
from lifecourse.assets.study import load_study

REPOSITORY = Path(__file__).resolve().parents[2]
# These two sources have only the suites that all share.
ABSENT = {"expectations/events.py", "expectations/delphi_bin.py"}


def test_every_place_of_a_steps_code_exists(tmp_path):
    """A file that was renamed would drop out of the hash, and a change to it would then rebuild nothing."""
    sources = ("ukb", "denmark", "mimic", "meds", "events", "delphi-bin")
    cohorts = {source: {"source": source, "path": "extract", "export_meds": True} for source in sources}
    cohorts["borrower"] = {"source": "denmark", "path": "extract", "model": "ukb/2020-06-30"}
    plan = Plan(load_study(write_study(tmp_path, cohorts)))
    places = {place for step in plan.steps for place in step.code}
    assert {place for place in places if not (REPOSITORY / place).exists()} == ABSENT


def test_behrt_and_its_visits_declare_what_they_borrow(tmp_path):
    steps = Plan(load_study(write_study(tmp_path, {"c": {"source": "mimic", "path": "extract"}}))).step_of
    code = {key.table: set(step.code) for key, step in steps.items()}
    assert {"sql/cells.sql", "expectations/mimic.py"} <= code["visits"]
    assert {"assets/extract/code_tables.py", "expectations/behrt.py"} <= code["behrt_examples"] & code["behrt"]
    source = "".join(path.read_text(encoding="utf-8") for path in (REPOSITORY / "models" / "behrt").glob("*.py"))
    borrowed = set(re.findall(r"from lifecourse\.models\.delphi\.(\w+)", source))
    # These give names of files, an exception, the device and a pool of threads.
    deciding = borrowed - {"bundle", "errors", "devices", "training"}
    assert deciding and {f"models/delphi/{name}.py" for name in deciding} <= code["behrt"]
