"""The record of every published table and folder."""

import hashlib
import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from lifecourse.assets.errors import InputError
from lifecourse.expectations.suite import Measure

FORMAT_VERSION = 1
MANIFEST_NAME = "manifest.json"
DRIFT = "drift: "  # starts the name of a measure against the last good extract


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(to_jsonable_python(value), sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Flow:
    """What came into a step, what it kept, and why it dropped the rest."""

    step: str
    unit: str
    n_in: int
    n_out: int
    dropped: dict[str, int]


class Recipe(BaseModel):
    """Hashes of everything that a table was made from."""

    inputs: dict[str, str]
    files: dict[str, str]
    settings: dict[str, str]
    code: str
    withdrawals: str = ""


class Manifest(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    rows: int | None  # None for a folder
    checksums: dict[str, str]  # SHA-256 by file name
    content_hash: str  # ignores the order of rows
    recipe: Recipe
    checks: list[Measure]
    # Not in `checks` or `account_hash`, so that later tables do not depend on which extracts came before.
    drift: list[Measure] = []
    flows: list[Flow] = []
    notes: list[str] = []
    cautions: dict[str, str] = {}  # the notes that are cautions, each with the name of its `Caution`
    summary: str | None = None  # Markdown for the Dagster UI
    study: str = ""  # names the copy of the study file that built it
    holds_ids: bool = False
    is_model: bool = False
    is_preliminary: bool = False
    withdrawn_from: bool = False  # people were taken out of it, or out of its training data, after it was built

    def account_hash(self) -> str:
        """What a step with `reads_manifests` depends on: the content, and also the checks, attrition and notes."""
        return digest([self.content_hash, self.checks, self.flows, self.notes, self.cautions])


def read_manifest(path: Path) -> Manifest | None:
    """None where there is no manifest, or a damaged one."""
    try:
        return _parsed(path, path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValidationError, ValueError, KeyError, TypeError):
        return None


@lru_cache(maxsize=512)
def _parsed(path: Path, text: bytes) -> Manifest:
    """Every step reads the manifests of all the steps before it."""
    stored = json.loads(text)
    if stored["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path}: written by a newer Lifecourse. Upgrade, or choose another output folder.")
    return Manifest.model_validate(stored)
