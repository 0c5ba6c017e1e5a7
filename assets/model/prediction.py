"""Risks for people outside any study. Their files pass through the same readers and gates as a cohort's."""

import json
import os
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection
from tqdm import tqdm

from lifecourse.assets.errors import InputError, UnexpectedError, without_values
from lifecourse.assets.explain.people import HIGHEST_RATES, VALUES_SCHEMA, explained_batches
from lifecourse.assets.extract.steps import extract_steps
from lifecourse.assets.model.sources import open_model
from lifecourse.assets.settings import parse_day, setting_name
from lifecourse.assets.split.histories import history_batches
from lifecourse.assets.split.steps import split_steps
from lifecourse.assets.steps import NO_CUTOFF, Key
from lifecourse.assets.store.database import connect, scan_parquet
from lifecourse.assets.store.layout import Store
from lifecourse.assets.store.publish import bring_up_to_date
from lifecourse.assets.study import Study, load_study
from lifecourse.models.histories import DAYS_PER_YEAR, OUTCOME_GROUPS, Histories
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.models.delphi.model import Delphi

MAX_YEARS = 100
RISKS_SCHEMA = pa.schema(
    {
        "person_id": pa.string(),
        "age_days": pa.int32(),
        "horizon_years": pa.float64(),
        "outcome": pa.string(),
        "risk": pa.float32(),
    },
    metadata={"lifecourse_format_version": "1"},
)
_COHORT = "histories"
_ROWS_AT_ONCE = 1_000_000
_UNKNOWN_CODES_NAMED = 10
_ASKED = "person_id IN (SELECT person_id FROM askable WHERE drop_reason IS NULL)"


@dataclass(frozen=True)
class Request:
    model: Path
    histories: Path
    output: Path
    years: Sequence[float]
    at: str | None
    outcomes: Sequence[str]
    source: str
    settings: Sequence[str]  # each KEY=VALUE
    futures: int
    device: str
    explanations: Path | None = None


def write_risks(request: Request) -> list[str]:
    """Write each file whole or not at all, and return what there is to say about them."""
    output = request.output.expanduser().resolve()
    explanations = request.explanations and request.explanations.expanduser().resolve()
    _check(request)
    if explanations == output:
        raise InputError(f"{request.output}: the risks and their explanation need a file each. Change --explain.")
    try:
        model = open_model(request.model, request.device)
        outcomes = _chosen_outcomes(request, model)
        with _scratch_beside(output) as scratch, _scratch_beside(explanations or output) as aside:
            study = _study_of(request, scratch)
            with closing(connect(scratch / "spill", study.run.machine_threads, study.run.memory_gb)) as db:
                notes = _read(study, db)
                notes += _describe(request, model, db)
                n_people = _write(request, model, outcomes, db, scratch / "risks.parquet")
                if explanations:
                    notes.append(_explain(model, outcomes if request.outcomes else [], db, aside / "values.parquet"))
                    (aside / "values.parquet").replace(explanations)
            (scratch / "risks.parquet").replace(output)
        notes.append(f"Wrote the risks of {len(outcomes):,} outcomes for {n_people:,} people to {output}")
        return [*notes, f"Wrote their SHAP values to {explanations}"] if explanations else notes
    except (InputError, UnexpectedError):
        raise
    except Exception as error:
        safe = without_values(error, "predict")
    raise safe


@contextmanager
def _scratch_beside(output: Path) -> Iterator[Path]:
    """The system's temporary folder may be no place for health records."""
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".predict-", dir=output.parent) as name:
        yield Path(name)


def _check(request: Request) -> None:
    if not all(1 / DAYS_PER_YEAR <= years <= MAX_YEARS for years in request.years):
        raise InputError(f"--years must be at least a day and at most {MAX_YEARS}.")
    if request.device not in ("auto", "cpu", "cuda"):
        raise InputError("--device must be auto, cpu or cuda.")
    if not request.histories.expanduser().exists():
        raise InputError(f"{request.histories}: there is no such folder. Give the folder with the people and events.")
    _check_output(request, request.output, "--output", RISKS_SCHEMA)
    if request.explanations:
        _check_output(request, request.explanations, "--explain", VALUES_SCHEMA)


def _check_output(request: Request, given: Path, option: str, schema: pa.Schema) -> None:
    output = given.expanduser().resolve()
    if output.is_dir() or output.suffix.lower() != ".parquet":
        raise InputError(f"{given}: give {option} the name of a file that ends in .parquet.")
    if output.exists() and output.is_relative_to(request.histories.expanduser().resolve()):
        with suppress(OSError, pa.ArrowException):
            if pq.read_schema(output).names == schema.names:
                return
        raise InputError(f"{given}: this would overwrite a file of the histories. Choose another {option}.")


def _chosen_outcomes(request: Request, model: "Delphi") -> list[str]:
    known = {name.lower(): name for name in model.outcomes}
    names = [name.strip().lower() for text in request.outcomes for name in text.split(",") if name.strip()]
    if unknown := [name.upper() for name in names if name not in known]:
        raise InputError(
            f"{request.model}: the model has no rate for {', '.join(unknown)}. "
            "Give --outcome three-character codes of its vocabulary, or death."
        )
    return [known[name] for name in dict.fromkeys(names)] or list(model.outcomes)


def _study_of(request: Request, scratch: Path) -> Study:
    """A study of one cohort, cut at the day of the prediction."""
    cohort = {"source": _toml_text(request.source), "path": _toml_text(str(request.histories.expanduser().resolve()))}
    for text in request.settings:
        key, _, value = (part.strip() for part in text.partition("="))
        if not value or not setting_name(key).isidentifier() or "\n" in text:
            raise InputError(f"--set {text}: write it as KEY=VALUE, such as encoding=cp1252.")
        if setting_name(key) in ("source", "path", "cutoffs", "model"):
            raise InputError(f"--set {key}: predict has an argument of its own for this. See its --help.")
        cohort[setting_name(key)] = _toml_value(value)
    cohort["cutoffs"] = "[]"
    if request.at:
        try:
            day = parse_day(request.at).isoformat()
        except ValueError as error:
            raise InputError(f"--at: {error}.") from None
        cohort["cutoffs"] = f"[{day}]"
        if request.source.strip().lower() == "events":
            cohort.setdefault("follow_up_end", day)
    file = scratch / "study.toml"
    file.write_text(f"[cohorts.{_COHORT}]\n" + "".join(f"{k} = {v}\n" for k, v in cohort.items()), encoding="utf-8")
    try:
        return load_study(file)
    except InputError as error:
        cause = str(error).removeprefix(f"{file.resolve()}: ").removeprefix(f"cohorts.{_COHORT}").lstrip(".: ")
        raise InputError(f"--source, --at or --set: {cause}") from None


def _toml_text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _toml_value(value: str) -> str:
    """A value as typed at a shell: text needs no quotes, and a path starts at the working folder."""
    if os.path.exists(value):  # noqa: PTH110, as Path.exists raises for a long text
        return _toml_text(str(Path(value).resolve()))
    with suppress(tomllib.TOMLDecodeError):
        tomllib.loads(f"key = {value}")
        return value
    return _toml_text(value)


def _read(study: Study, db: DuckDBPyConnection) -> list[str]:
    """Make the views `sequences`, `follow_up` and `askable`, and return the readers' notes and what they dropped."""
    store, cutoffs = Store(study.output), study.cohorts[_COHORT].cutoffs
    cutoff = cutoffs[0].isoformat() if cutoffs else NO_CUTOFF
    steps = (extract_steps(study, _COHORT)[0], split_steps(study, _COHORT, cutoff)[0])
    step_of, notes = {key: step for step in steps for key in step.keys}, []
    for step in steps:
        bring_up_to_date(study, step, step_of)
    for manifest in filter(None, map(store.manifest, step_of)):
        notes += [note.replace("Set follow_up_end", "Give --at to choose the day") for note in manifest.notes]
        for flow in manifest.flows:
            dropped = ((why, n) for why, n in flow.dropped.items() if n and not why.startswith("repeat"))
            notes += [f"Left out {n:,} {flow.unit} of {flow.step}: {why}." for why, n in dropped]
    for key in (Key(_COHORT, "people"), Key(_COHORT, "sequences", cutoff), Key(_COHORT, "follow_up", cutoff)):
        db.execute(f"CREATE VIEW {key.table} AS FROM {scan_parquet(store.data(key))}")
    db.execute("SET VARIABLE day = ?::DATE", [cutoffs[0] if cutoffs else None])
    db.execute(f"CREATE TABLE askable AS {query('model/askable')}")
    return notes


def _describe(request: Request, model: "Delphi", db: DuckDBPyConnection) -> list[str]:
    fates = dict(db.execute("SELECT drop_reason, count(*) FROM askable GROUP BY ALL ORDER BY ALL").fetchall())
    if not fates.pop(None, 0):
        raise InputError(
            f"{request.histories}: nobody is alive and followed on the day. Give an earlier one with --at."
        )
    notes = [f"Left out {count:,} people: {reason}." for reason, count in fates.items()]
    db.register("vocabulary", pa.table({"token": model.vocabulary}))
    unknown = db.execute(query("model/unknown_codes")).fetchall()
    counts = [count for _, count in unknown]
    named = ", ".join(f"{code} ({count:,})" for code, count in unknown[:_UNKNOWN_CODES_NAMED])
    notes.append(
        f"Codes that the model does not know: {len(counts):,}, in {sum(counts):,} first occurrences"
        + (f", which were passed over. The commonest: {named}." if unknown else ".")
    )
    if model.network.shape.is_published:
        notes.append(
            "This model has the published recipe, with no censoring or late entry: its risks are not calibrated."
        )
    if model.description.get("provenance", {}).get("is_simulated"):
        notes.append("This model was trained on simulated people: its risks say nothing about real ones.")
    if model.description.get("provenance", {}).get("is_synthetic"):
        notes.append("This model was trained on synthetic people, not on real records.")
    return notes


def _write(request: Request, model: "Delphi", outcomes: list[str], db: DuckDBPyConnection, path: Path) -> int:
    ages = db.execute(f"SELECT exit_age_days FROM follow_up WHERE {_ASKED} ORDER BY person_id").fetchnumpy()
    age_days, done = np.asarray(ages["exit_age_days"]), 0
    batches = history_batches(db, _ASKED, batch_people=max(1, min(1024, _ROWS_AT_ONCE // len(outcomes))))
    with pq.ParquetWriter(path, RISKS_SCHEMA) as writer, tqdm(total=len(age_days), unit=" people", delay=5) as bar:
        for ids, histories in batches:
            for years in sorted(set(request.years)):
                their_ages = age_days[done : done + len(ids)]
                writer.write_table(_risks(model, ids, histories, their_ages, years, outcomes, request.futures))
            done += len(ids)
            bar.update(len(ids))
    return done


def _explain(model: "Delphi", outcomes: list[str], db: DuckDBPyConnection, path: Path) -> str:
    (n_people,) = db.execute(f"SELECT count(*) FROM follow_up WHERE {_ASKED}").fetchall()[0]
    with pq.ParquetWriter(path, VALUES_SCHEMA) as writer, tqdm(total=n_people, unit=" people", delay=5) as bar:
        for explained, rows in explained_batches(db, model, _ASKED, outcomes):
            writer.write_table(rows)
            bar.update(len(explained.age_days))
    which = "the outcomes asked for" if outcomes else f"each person's {HIGHEST_RATES} highest"
    return f"SHAP explains the rates on the day, for {which}. It shows what the model uses, not causes."


def _risks(
    model: "Delphi",
    ids: pa.Array,
    histories: Histories,
    age_days: np.ndarray,
    years: float,
    outcomes: list[str],
    futures: int,
) -> pa.Table:
    window = np.full((len(ids), len(OUTCOME_GROUPS)), years * DAYS_PER_YEAR, dtype=np.float32)
    risks = model.window_risks(histories, age_days.astype(np.float32), 0, window, [[o] for o in outcomes], futures)
    if not np.isfinite(risks).all():
        raise FloatingPointError("a risk is not a number")
    has_had, column = np.zeros(risks.shape, dtype=bool), histories.indices_in(outcomes)
    has_had[histories.person[column >= 0], column[column >= 0]] = True
    person, outcome = np.divmod(np.arange(risks.size), len(outcomes))
    columns = [ids.take(person), age_days[person], np.full(risks.size, years), pa.array(outcomes).take(outcome)]
    return pa.table([*columns, pa.array(risks.ravel(), mask=has_had.ravel())], schema=RISKS_SCHEMA)
