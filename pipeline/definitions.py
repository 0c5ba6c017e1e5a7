"""What `dagster dev` loads: the study named by LIFECOURSE_STUDY, else study.toml or the demo in this folder."""

import os
from pathlib import Path

import dagster as dg

from lifecourse.assets.study import load_study
from lifecourse.orchestration.instance import STUDY_VARIABLE, cutoffs_of
from lifecourse.orchestration.refresh import ui_definitions

__all__ = ["cutoffs_of", "defs"]


@dg.definitions
def defs() -> dg.Definitions:
    nearby = (path for path in (Path("study.toml"), Path("demo/study.toml")) if path.is_file())
    path = os.environ.get(STUDY_VARIABLE) or next(nearby, None)
    if path is None:
        hint = f"No study was found. Run `lifecourse demo` or `lifecourse init`, or set {STUDY_VARIABLE}, and reload."
        return dg.Definitions(assets=[dg.AssetSpec("no_study", description=hint)])
    return ui_definitions(load_study(Path(path)))
