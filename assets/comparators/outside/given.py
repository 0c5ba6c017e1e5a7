"""Anyone's predictions, from a table or from folders in the MEDS prediction layout."""

import re
from collections.abc import Sequence
from datetime import date
from pathlib import Path, PurePosixPath

import pyarrow as pa

from lifecourse.assets.comparators.comparator import NO_ROWS, write_scores
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.engine.database import count_fates
from lifecourse.assets.engine.withdrawn import withdrawn_from
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.load import load
from lifecourse.assets.files.delivery import extract_paths
from lifecourse.assets.files.headers import PROSE_ENDINGS, Found, recognise
from lifecourse.assets.files.kinds import Field, FileKind
from lifecourse.assets.files.table_file import TableFile
from lifecourse.assets.settings.comparators import GivenPredictions
from lifecourse.expectations.suite import Measure
from lifecourse.sql import query

_FILE = FileKind(
    "predictions",
    (
        Field("person_id", "id", ("person_id", "subject_id", "eid")),
        Field("score", "number", ("score", "predicted_boolean_probability", "risk", "probability")),
        Field("outcome", required=False, labelled=True, is_descriptive=True),
        Field("horizon_years", "integer", ("horizon_years", "horizon"), required=False),
        Field("prediction_time", "timestamp", ("prediction_time", "prediction_date", "cutoff"), required=False),
    ),
    may_be_empty=True,  # as a MEDS shard may be
)
_UNUSABLE = {
    "an id that is not in the extract": "Check that the predictions are for this extract, and that ids kept any zeros.",
    "no outcome, horizon or prediction time": "Fill those columns in every row.",
}


def prediction_files(given: GivenPredictions) -> dict[str, Path]:
    """By their names from `path` on, since a folder's name may be that of a task."""
    if given.path.is_file():
        return {
            f"{given.path.parent.name}/{given.path.name}"
            if _task(given.path.parent.name)
            else given.path.name: given.path
        }
    if not given.path.is_dir():
        raise InputError(f"{given.path}: there is no such file or folder of predictions. Mend the setting path.")
    paths = extract_paths(given.path)
    files = (TableFile(f"{given.path.name}/{name}", path) for name, path in paths.items())
    return {file.name: file.path for file in files if file.format and file.plain_name.suffix not in PROSE_ENDINGS}


def write_given(given: GivenPredictions, outcomes: Sequence[str], default_time: date | None, build: Build) -> None:
    table = build.step.keys[0].table
    if not build.rows("windows"):
        build.write(table, NO_ROWS)
        return
    try:
        files = [_recognised(build, TableFile(*each)) for each in prediction_files(given).items()]
        n_rows = load(build, "given", files, _FILE.fields, table)
    except InputError as error:
        # That setting is for the files of an extract.
        raise InputError(re.sub(r",? or list (it|the file) under the setting ignore", "", str(error))) from None
    if not n_rows:
        raise InputError(
            f"{given.path}: it holds no predictions. Give a CSV or Parquet file with rows, or their folder."
        )

    defaults = [_defaults(build, given, outcomes, default_time, found) for found in files]
    columns = {"outcome": pa.string(), "horizon_years": pa.int64(), "prediction_time": pa.date32()}
    flags = dict.fromkeys(("is_for_every_horizon", "is_at_index"), pa.bool_())
    defaults_table = pa.Table.from_pylist(defaults, pa.schema(columns | flags))
    build.db.register("defaults", defaults_table.append_column("file", pa.array(range(len(files)))))
    withdrawn_from(build.study, build.step.cohort or "").define_in(build.db)
    build.set(cutoff=build.cutoff, outcomes=list(outcomes), subjects_a_shard=1, too_late=_too_late(build))
    subjects = query("split/meds_export/subjects")
    build.db.execute(f"CREATE TABLE judged AS {query('comparators/outside/given_rows').format(subjects=subjects)}")

    _refuse_wrong_scores(build, given)
    _account_for_rows(build, given, outcomes, n_rows)
    write_scores(build, table, query("comparators/outside/given_predictions"))


def _day(build: Build) -> str:
    return "the index date" if build.cohort.index else "the cut-off"


def _too_late(build: Build) -> str:
    return f"a prediction time after {_day(build)}"


def _recognised(build: Build, file: TableFile) -> Found:
    if found := file.format and recognise(file, [_FILE], build.cohort.read_options):
        return found[0]
    raise InputError(
        f"{file}: it is not a table of predictions. Save it as CSV or Parquet with the columns person_id and score, "
        "or with subject_id and predicted_boolean_probability as in MEDS."
    )


def _task(name: str) -> re.Match[str] | None:
    """The MEDS export names a task as in cvd_1y."""
    return re.fullmatch(r"(.+)_(\d{1,3})y", name.lower())


def _defaults(
    build: Build, given: GivenPredictions, outcomes: Sequence[str], default_time: date | None, found: Found
) -> dict[str, object]:
    """What stands in for the columns that a file lacks."""
    path, horizons = PurePosixPath(found.file.name), build.study.evaluation_of(build.step.cohort or "").horizon_years
    task = next(filter(None, map(_task, (path.name.split(".")[0], *reversed(path.parent.parts)))), None)
    of_task = {re.sub(r"\W+", "_", f"{outcome.lower()[:60]}_")[:-1]: outcome for outcome in outcomes}
    named = {"outcome": of_task.get(task[1], task[1]), "horizon_years": int(task[2])} if task else {}
    usual = {"horizon_years": horizons[0] if len(horizons) == 1 else None, "prediction_time": default_time}

    defaults: dict[str, object] = {}
    for column in ("outcome", "horizon_years", "prediction_time"):
        setting = getattr(given, column)
        if setting and (found.has(column) or str(named.get(column, setting)).lower() != str(setting).lower()):
            raise InputError(f"{found.file}: the file gives its own {column}. Remove the setting {column}.")
        if found.has(column):
            continue
        if column == "horizon_years" and given.scores == "rank" and not setting and not task:
            defaults["is_for_every_horizon"] = True
        elif value := setting or named.get(column) or usual.get(column):
            defaults[column] = value
        elif column == "prediction_time" and build.cohort.index:
            defaults["is_at_index"] = True
        else:
            raise InputError(f"{found.file}: it has no column {column}. Add one, or give the setting {column}.")
    if defaults.keys() & {"prediction_time", "is_at_index"} and not given.prediction_time:
        build.caution(
            build.step.keys[0].table,
            Caution.COMPARATOR_WITHOUT_TIME,
            f"{given.path.name} gives no prediction time, and is taken to use nothing known after "
            f"{default_time or _day(build)}.",
        )
    return defaults


def _refuse_wrong_scores(build: Build, given: GivenPredictions) -> None:
    outside = build.value("SELECT count(*) FROM judged WHERE score NOT BETWEEN 0 AND 1")
    if given.scores == "risk" and outside:
        raise InputError(
            f"{given.path}: {outside:,} scores are not probabilities from 0 to 1. Divide percentages by 100, "
            'or set scores = "rank" for a score that only orders people.'
        )
    if clashes := build.value("SELECT count(*) FROM judged WHERE is_disputed"):
        raise InputError(
            f"{given.path}: {clashes:,} rows give different scores for the same person, outcome, horizon and time. "
            "Keep one row for each, and give each model a section of its own."
        )


def _account_for_rows(build: Build, given: GivenPredictions, outcomes: Sequence[str], n_rows: int) -> None:
    table, name = build.step.keys[0].table, given.path.name
    n_used, dropped = count_fates(build.db, "judged")
    build.count(table, name, "rows", n_rows, n_used, dropped, {})
    # Judged against all rows: a file may well cover more people, outcomes and times than this test does.
    allowed = build.study.quality.allowed_unusable(n_rows)
    for reason, remedy in _UNUSABLE.items():
        remedy += " To accept the loss, raise max_unusable_share under [quality]."
        build.expect(table, Measure(f"rows with {reason}", dropped.get(reason, 0), allowed, n_rows, remedy))

    reasons = "; ".join(f"{count:,} with {reason}" for reason, count in dropped.items())
    has_later_cutoff = any(day > (build.cutoff or day) for day in build.cohort.cutoffs)
    if not n_used and not (has_later_cutoff and _too_late(build) in dropped):
        at = f" at the cut-off {build.cutoff}" if build.cutoff else ""
        raise InputError(
            f"{given.path}: none of its {n_rows:,} rows can be used{at}: {reasons}. "
            f"Give this cohort's ids, a prediction time on or before {_day(build)}, a horizon of [evaluation], and one "
            f"of the outcomes {', '.join(outcomes)}; add codes to those with the setting outcomes under [comparators]."
        )
    if dropped:
        build.note(table, f"{name}: of {n_rows:,} rows, these are not used: {reasons}.")
    if early := build.value("SELECT count(*) FROM judged WHERE drop_reason IS NULL AND is_early"):
        build.caution(
            table,
            Caution.COMPARATOR_FROM_OLDER_RECORDS,
            f"{name}: {early:,} predictions were made before {_day(build)}, from older records than Delphi's.",
        )
