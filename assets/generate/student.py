"""The paper's experiment: a Delphi trained on the synthetic cohort alone, and tested on real people."""

import json
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from lifecourse.assets.delphi.sources import ModelSource, open_model
from lifecourse.assets.delphi.training import TUNING_SHARE, fit_bundle
from lifecourse.assets.engine.build import show_query
from lifecourse.assets.engine.database import connect, scan_parquet
from lifecourse.assets.engine.step import Folder
from lifecourse.assets.evaluation.auc import band_design, scored_batches
from lifecourse.assets.evaluation.baseline import BASELINE
from lifecourse.assets.generate.cohort import COHORT
from lifecourse.assets.generate.trajectories import write_empty
from lifecourse.assets.settings.cohort import SYNTHETIC_MARK
from lifecourse.assets.split.histories import read_histories
from lifecourse.expectations.generate import SYNTHETIC_AUC
from lifecourse.models.histories import Histories
from lifecourse.models.knots import uniform_draws
from lifecourse.models.metrics.band_auc import band_auc
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build
    from lifecourse.models.delphi.model import Delphi

STUDENT = Folder("synthetic_delphi", "A Delphi trained on the synthetic cohort alone.", is_model=True)
FEWEST_PEOPLE = 1000
_SKIPPED = "SKIPPED.txt"
_TOO_FEW = f"No student is trained on under {FEWEST_PEOPLE:,} synthetic people. Raise people under [generate]."


def train_student(build: "Build") -> None:
    folder = build.path(build.step.key(COHORT.table))
    mark = json.loads((folder / SYNTHETIC_MARK).read_bytes())
    if mark["people"] < FEWEST_PEOPLE:
        (build.folder(STUDENT.table) / _SKIPPED).write_bytes(f"{_TOO_FEW}\n".encode())
        return
    people = _read_extract(build, folder)
    origin = {"source": "events", "is_simulated": mark["is_simulated"], "is_synthetic": True}
    is_tuning = uniform_draws(0, people.draw_key) < TUNING_SHARE
    fit_bundle(build, STUDENT.table, build.study.delphi.variants[0], people, is_tuning, origin)


def score_student(source: ModelSource, scored: str, build: "Build") -> None:
    bundle, table = build.path(build.step.key(STUDENT.table)), SYNTHETIC_AUC.table
    build.set(model=source.name, seed=source.seed, baseline=BASELINE)
    if why_not := _why_not(build, bundle):
        write_empty(build, SYNTHETIC_AUC, why_not)
        return
    student = open_model(bundle, build.study.delphi.device, build.threads)
    design = band_design(build.study, build.step.cohort or "")
    result = band_auc(student, lambda: scored_batches(build, scored), design)
    build.db.register("student", result.means)
    teacher = source.open(build)
    build.set(n_teacher_people=_n_trained_on(teacher), n_student_people=_n_trained_on(student))
    build.write(table, query("generate/synthetic_auc"))
    if unknown := build.value(f"SELECT count(DISTINCT code) FROM {table} WHERE student_auc IS NULL"):
        build.note(table, f"The student has no AUC for {unknown:,} diseases, which no synthetic person has.")
    if build.cohort.model is not None:
        build.note(table, "The teacher is borrowed, and the student has the recipe of [delphi], which may differ.")
    if teacher.record_names:
        build.note(table, "The teacher also reads drugs, procedures or measurements, which synthetic people lack.")
    show_query(build, table, "generate/auc_summary")


def _n_trained_on(model: "Delphi") -> int | None:
    """A checkpoint does not say, and an adapted model has also learned from its lender's people."""
    if "adapt" in model.description.get("settings", {}):
        return None
    return model.description.get("training", {}).get("n_people")


def _why_not(build: "Build", bundle: Path) -> str | None:
    if (bundle / _SKIPPED).exists():
        return _TOO_FEW
    if not build.value("SELECT count(*) FROM auc WHERE model = getvariable('model')"):
        return "The student is not tested, since the teacher has no AUC to compare it with."
    return None


def _read_extract(build: "Build", folder: Path) -> Histories:
    """In a database of its own, which holds no real person."""
    from lifecourse.assets.generate.extract import EVENTS_FILE, PEOPLE_FILE

    with closing(connect(build.scratch / "synthetic", build.threads, build.memory_gb)) as db:
        views = {
            "people": f"FROM {scan_parquet(folder / PEOPLE_FILE)}",
            "events": f"FROM {scan_parquet(folder / EVENTS_FILE)}",
            **{name: query(f"generate/{name}") for name in ("sequences", "follow_up")},
        }
        for name, text in views.items():
            db.execute(f"CREATE VIEW {name} AS {text}")
        people = read_histories(db)
    assert people
    return people
