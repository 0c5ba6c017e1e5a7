"""All that a report is drawn from: aggregate tables, and plain facts about each cohort."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl
from pydantic import BaseModel, Field

from lifecourse.assets.report.stated_settings import DataKind

# In the provenance of a released bundle: the checksum of the weights before their rare codes were taken out.
RELEASED_FROM = "released_from_sha256"


class ModelFacts(BaseModel):
    """One Delphi model that scored a cohort. What an authors' checkpoint does not record is left empty."""

    name: str
    seed: int = 0
    is_borrowed: bool = False
    lender: str | None = None  # COHORT/CUT-OFF, if it was borrowed within the study
    weights_sha256: str | None = None
    released_from_sha256: str | None = None
    architecture: dict[str, Any] = {}
    recipe: dict[str, Any] = {}
    trained_on: dict[str, Any] = {}  # source, cutoff, is_simulated, is_synthetic
    n_weights: int | None = None
    n_tokens_known: int | None = None
    steps_run: int | None = None
    best_step: int | None = None
    device_type: str | None = None


class CutoffFacts(BaseModel):
    is_backfilled: bool = False
    is_evaluated: bool = True
    models: list[ModelFacts] = []
    hashes: dict[str, str] = {}  # content hashes of the models' input
    cautions: list[str] = []  # fixed sentences, in place of notes
    built: list[str] = Field([], exclude=True)  # the tables that were built
    not_run: dict[str, list[str]] = {}  # in a release, by table: why it has no rows


class CohortFacts(BaseModel):
    """Nothing here is a count of people or a path."""

    source: str
    data_kind: DataKind = "real"
    has_calendar: bool = True
    scores_everyone: bool = False  # in the measures by age band; otherwise the validation people
    own_outcomes: list[str] = []  # those that the study file names, in its order
    settings: dict[str, Any] = {}  # by section of the study file; "cohort" is this cohort's own
    versions: dict[str, str] = {}
    hashes: dict[str, str] = {}
    cutoffs: dict[str, CutoffFacts] = {}  # by YYYY-MM-DD, or "none"
    release_rule: str | None = None  # in a release: what was done to the counts, in a sentence or two


@dataclass(frozen=True)
class Results:
    """Each table has the text columns `cohort` and `cutoff`, which is null in a table of the whole extract.

    Any table, column or cell may be missing, as in a release.
    """

    tables: Mapping[str, pl.DataFrame]
    cohorts: Mapping[str, CohortFacts]
    is_preliminary: bool = False  # explanations, generated lives or BEHRT are still to come

    @property
    def is_release(self) -> bool:
        return any(facts.release_rule for facts in self.cohorts.values())
