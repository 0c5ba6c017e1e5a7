"""The results of one cohort at one cut-off. Columns that a release lacks are there, and null."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from lifecourse.assets.delphi.sources import BORROWED
from lifecourse.assets.engine.step import NO_CUTOFF
from lifecourse.assets.evaluation.baseline import BASELINE
from lifecourse.assets.report.labels import full_name
from lifecourse.assets.report.results import CohortFacts, CutoffFacts, ModelFacts, Results
from lifecourse.assets.report.stated_settings import leading_outcomes
from lifecourse.assets.report.tables import schema_of
from lifecourse.assets.report.wording import model_label

# In the order in which they are listed. MAIN is the first Delphi; VARIANT its other seeds and sizes.
MAIN, VARIANT, COMPARATOR, AGE_SEX = range(4)
IS_SHOWN = pl.col("role").is_in([MAIN, AGE_SEX])
MODELS_OWN = "(_delphi.*|_age_sex)?"


@dataclass(frozen=True)
class View:
    results: Results
    cohort: str
    cutoff: str | None  # None for the extract as a whole
    is_detailed: bool = True  # has room for the curves of every disease
    _tables: dict[str, pl.DataFrame] = field(default_factory=dict)

    @property
    def facts(self) -> CohortFacts:
        return self.results.cohorts[self.cohort]

    @property
    def at_cutoff(self) -> CutoffFacts:
        return self.facts.cutoffs.get(self.cutoff or "", CutoffFacts())

    @property
    def day(self) -> str | None:
        return None if self.cutoff == NO_CUTOFF else self.cutoff

    @property
    def model(self) -> ModelFacts | None:
        return next(iter(self.at_cutoff.models), None)

    @property
    def people_scored(self) -> str:
        return "all people" if self.facts.scores_everyone else "the validation people"

    @property
    def adaptation(self) -> str | None:
        """How a borrowed model was fitted to this cohort, if it was. The result is then `model`."""
        is_adapted = any(model.name == BORROWED for model in self.at_cutoff.models)
        return self.settings("cohort").get("adapt", "adapted") if is_adapted else None

    @property
    def borrowed(self) -> ModelFacts | None:
        return next((model for model in self.at_cutoff.models if model.is_borrowed), None)

    @property
    def has_index(self) -> bool:
        return bool(self.settings("cohort").get("index"))

    @property
    def on_start_day(self) -> str:
        return "on the index date" if self.has_index else "at the cut-off"

    @property
    def population(self) -> str:
        """Everyone in the longitudinal test. With index dates, the training people's outcomes were learned from."""
        return "validation" if self.has_index else "all"

    @property
    def people_tested(self) -> str:
        return ("the validation people" if self.has_index else "all people") + self.window_ages

    @property
    def ages(self) -> str:
        """A phrase such as " aged 50 to 80", to put after the word people. Of the measures by age band."""
        return _aged(self.settings("evaluation").get("ages"))

    @property
    def window_ages(self) -> str:
        settings = self.settings("evaluation")
        return _aged(settings.get("longitudinal_ages", settings.get("ages")))

    @property
    def leading_outcomes(self) -> list[str]:
        return leading_outcomes(self.facts.own_outcomes, self.settings("outcomes"))

    @property
    def age_places(self) -> int:
        """Decimal places for ages. A release has whole years."""
        return 0 if self.facts.release_rule else 1

    def settings(self, section: str) -> Mapping[str, Any]:
        return self.facts.settings.get(section, {})

    def name(self, token: str) -> str:
        return full_name(token, self._given_names.get(token))

    def named(self, column: str) -> pl.Expr:
        return pl.col(column).map_elements(self.name, pl.String)

    @cached_property
    def _given_names(self) -> dict[str, str]:
        return dict(View(self.results, self.cohort, None).table("code_names").rows())

    def table(self, name: str) -> pl.DataFrame:
        if name not in self._tables:
            schema = schema_of(name)
            rows = self.results.tables.get(name, pl.DataFrame())
            if rows.is_empty():
                self._tables[name] = pl.DataFrame(schema=schema)
            else:
                here = pl.col("cutoff").cast(pl.String).eq_missing(self.cutoff) if "cutoff" in rows else not self.cutoff
                rows = rows.filter(pl.col("cohort").cast(pl.String) == self.cohort, here)
                absent = [pl.lit(None).alias(column) for column in schema if column not in rows]
                self._tables[name] = rows.with_columns(absent).select(pl.col(c).cast(t) for c, t in schema.items())
        return self._tables[name]

    def by_model(self, name: str) -> pl.DataFrame:
        """A table with each model's `label` and `role`, in the order of the roles."""
        rows = self.table(name)
        rows = rows.with_columns(seed=pl.col("seed").fill_null(0) if "seed" in rows else pl.lit(0, pl.Int64))
        models = [(*model, model_label(*model), self._role(*model)) for model in rows["model", "seed"].unique().rows()]
        schema = {"model": pl.String, "seed": pl.Int64, "label": pl.String, "role": pl.Int64}
        rows = rows.join(pl.DataFrame(models, schema, orient="row"), on=["model", "seed"], maintain_order="left")
        return rows.sort("role", "label", maintain_order=True)

    def notes(self, *tables: str) -> list[str]:
        """Of the tables whose names fit these patterns. A release has only the reasons why a part did not run."""
        pattern = re.compile(f"({'|'.join(tables)}){MODELS_OWN}")
        notes = self.table("notes").rows() or [(t, why) for t, whys in self.at_cutoff.not_run.items() for why in whys]
        # A section has several tables, and the others may well have results.
        named = (re.sub("^It ", f"The table {table} ", note) for table, note in notes if pattern.fullmatch(table))
        return list(dict.fromkeys(named))

    def why_empty(self, *tables: str, section: str = "") -> list[str]:
        if self.settings(section).get("enabled") is False:
            return [f"This part did not run, because the study has enabled = false under [{section}]."]
        if self.facts.release_rule and not (self.day or self.has_index) and "longitudinal" in tables[:1]:
            return ["There is no longitudinal test, because the cohort has no cut-off and no index dates."]
        if section and self.results.is_preliminary and not self.notes(*tables):
            return ["This part was not built yet when this page was drawn."]
        if notes := self.notes(*tables):
            return notes
        if self.facts.release_rule:
            return ["The release has no figures for this part: they were withheld, or rest on too few people."]
        return ["This part has no results: its tables are empty, as they are when a cohort has too few cases."]

    def _role(self, model: str, seed: int) -> int:
        delphis = [(facts.name, facts.seed) for facts in self.at_cutoff.models] or [("delphi", 0)]
        if (model, seed) in delphis:
            return VARIANT if delphis.index((model, seed)) else MAIN
        return AGE_SEX if model == BASELINE else COMPARATOR


def _aged(ages: list[int] | None) -> str:
    return " aged {} to {}".format(*ages) if ages and list(ages) != [0, 150] else ""
