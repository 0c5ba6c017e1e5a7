"""The file reader alone, with no step around it, for tests of many small files."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

from studies import write_study

from lifecourse.assets.engine.build import Build
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.load import load
from lifecourse.assets.extract.steps import delivery_of, extract_steps
from lifecourse.assets.study import load_study


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def study_of(folder, files, source="events", quality=None, **settings):
    write_files(folder / "extract", files)
    return write_study(
        folder, {"c": {"source": source, "path": "extract", **settings}}, run={"threads": 1}, quality=quality or {}
    )


def loaded(study_file, kind, *columns):
    """The sorted rows of one kind of file. A count over its limit is raised, as the gate would."""
    study = load_study(study_file)
    delivery = delivery_of(study, "c")
    staging = Path(mkdtemp(dir=study_file.parent))
    step = replace(extract_steps(study, "c")[0], inputs=())
    with closing(Build(study, step, staging, staging / "work")) as build:
        load(build, "found", delivery.need(kind), kind.fields, "raw_people")
        for measure in build.accounts["raw_people"].measures:
            if measure.count > measure.allowed:
                raise InputError(str(measure))
        return build.db.execute(f"SELECT {', '.join(columns)} FROM found ORDER BY ALL").fetchall()
