"""Opening releases, with no study or data at hand, and joining those of several enclaves."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from pydantic import BaseModel, ValidationError

from lifecourse.assets.errors import InputError
from lifecourse.assets.report.results import CohortFacts, Results
from lifecourse.release.allowed import SHEETS
from lifecourse.release.csv_files import read_sheet, schema_of
from lifecourse.release.external_auc import external_auc, loans

FORMAT_VERSION = 1
DESCRIPTION = "release.json"

_STRUCK_OUT = "Its table was taken out of the release."


class Description(BaseModel):
    format_version: int = FORMAT_VERSION
    lifecourse: str
    min_count: int
    rows: dict[str, int]  # by table, as released
    cohorts: dict[str, CohortFacts]


@dataclass(frozen=True)
class Release:
    folder: Path
    results: Results
    remarks: list[str]  # on what was struck out since it was written


def read_release(path: Path) -> Release:
    folder = _folder_of(path)
    description = _description(folder / DESCRIPTION)
    cutoffs = {name: list(facts.cutoffs) for name, facts in description.cohorts.items()}
    files = {file.name.lower(): file for file in folder.iterdir()}
    tables, remarks = {}, []
    for name, n_rows in description.rows.items():
        file = files.get(f"{name}.csv")
        if name not in SHEETS:
            remarks.append(f"{name}.csv is of a later Lifecourse, and is not drawn.")
        elif file:
            tables[name] = read_sheet(file, SHEETS[name], cutoffs)
            if len(tables[name]) != n_rows:
                remarks.append(f"{file.name} has {len(tables[name]):,} rows, and was released with {n_rows:,}.")
        elif n_rows:
            remarks.append(f"{name}.csv is gone, so what rests on it is not drawn.")
            for facts in description.cohorts.values():
                for found in facts.cutoffs.values():
                    found.not_run.setdefault(name, [_STRUCK_OUT])
    return Release(folder, Results(tables, description.cohorts), remarks)


def joined(releases: Sequence[Release]) -> Results:
    """Merge releases. Cohorts of the same name are numbered by release: `ukb-1` and `ukb-2`."""
    uses = Counter(name.lower() for release in releases for name in release.results.cohorts)
    taken, parts = set(uses), []
    for number, release in enumerate(releases, 1):
        names = {}
        for name in release.results.cohorts:
            names[name] = name
            while uses[name.lower()] > 1 and names[name].lower() in taken:
                names[name] += f"-{number}"
            taken.add(names[name].lower())
        parts.append(_renamed(release.results, names))
    cohorts = {name: facts for part in parts for name, facts in part.cohorts.items()}
    frames = {name: [part.tables[name] for part in parts if name in part.tables] for name in SHEETS}
    if frames["auc"]:
        auc, schema = pl.concat(frames["auc"]), schema_of(SHEETS["auc_external"])
        for here, there in loans(cohorts):
            if not any(here.cohort in part.cohorts and there.cohort in part.cohorts for part in parts):
                frames["auc_external"].append(external_auc(auc, here, there).select(schema.names()).cast(schema))
    return Results({name: pl.concat(found) for name, found in frames.items() if found}, cohorts)


def _renamed(results: Results, names: dict[str, str]) -> Results:
    cohorts = {names[name]: facts.model_copy(deep=True) for name, facts in results.cohorts.items()}
    for model in (model for facts in cohorts.values() for found in facts.cutoffs.values() for model in found.models):
        if model.lender:
            cohort, _, cutoff = model.lender.partition("/")
            model.lender = f"{names.get(cohort, cohort)}/{cutoff}"
    renaming = pl.selectors.by_name("cohort", "internal_cohort", require_all=False).replace(names)
    return Results({name: rows.with_columns(renaming) for name, rows in results.tables.items()}, cohorts)


def _folder_of(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path}: there is no such folder. Give the folder that `lifecourse release` wrote.")
    if path.suffix.lower() == ".zip":
        raise InputError(f"{path}: a zip file. Unpack it, and give the folder.")
    for folder in (path.parent,) if path.is_file() else (path, path / "release", path / "out" / "release"):
        if (folder / DESCRIPTION).is_file():
            return folder
    raise InputError(
        f"{path}: not a release, as it has no {DESCRIPTION}. That file names the cohorts and says which are simulated, "
        "so it must leave with the tables. Give the folder that `lifecourse release` wrote."
    )


def _description(path: Path) -> Description:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path}: a later version of Lifecourse wrote this release. Upgrade to open it.")
        description = Description.model_validate(stored)
    except (ValidationError, ValueError, KeyError, TypeError):
        raise InputError(f"{path}: damaged, or not the description of a release. Copy it again, whole.") from None
    for name, facts in description.cohorts.items():
        # Both go into the names of files.
        is_plain = re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}", name)
        if not is_plain or not all(re.fullmatch(r"none|\d{4}-\d\d-\d\d", cutoff) for cutoff in facts.cutoffs):
            raise InputError(f'{path}: "{name[:60]}" has a name or a cut-off that no study gives. Copy the file again.')
    return description
