"""External and published AUCs. They are computed from released rows alone, so they disclose nothing more."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass

import duckdb
import polars as pl

from lifecourse.assets.engine.database import set_variables
from lifecourse.assets.report.results import CohortFacts, ModelFacts
from lifecourse.sql import query


@dataclass(frozen=True)
class Use:
    """One model's scoring of one cohort."""

    cohort: str
    cutoff: str
    model: ModelFacts

    def rows_of(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.filter(cohort=self.cohort, cutoff=self.cutoff, model=self.model.name, seed=self.model.seed)


def loans(cohorts: Mapping[str, CohortFacts]) -> Iterator[tuple[Use, Use]]:
    """Each borrowed model, and the first cohort that trained those very weights."""
    uses = [
        Use(name, cutoff, model)
        for name, facts in cohorts.items()
        for cutoff, found in facts.cutoffs.items()
        for model in found.models
        if model.weights_sha256
    ]
    for here in uses:
        weights = here.model.released_from_sha256 or here.model.weights_sha256
        lenders = [use for use in uses if not use.model.is_borrowed and use.model.weights_sha256 == weights]
        lenders.sort(key=lambda there: f"{there.cohort}/{there.cutoff}" != here.model.lender)
        if here.model.is_borrowed and lenders:
            yield here, lenders[0]


def external_auc(auc: pl.DataFrame, here: Use, there: Use, are_other_people: bool = True) -> pl.DataFrame:
    lent_name = here.model.name.removesuffix("_borrowed")
    named_alike = there.rows_of(auc).with_columns(model=pl.lit(lent_name), seed=pl.lit(here.model.seed))
    with closing(duckdb.connect()) as db:
        db.register("auc", here.rows_of(auc))
        db.register("internal_auc", named_alike)
        set_variables(db, {"lender": there.cohort, "borrowed": [here.model.name], "are_other_people": are_other_people})
        return db.sql(query("bands/auc_external")).pl()


def published_auc(auc: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    key = ("cohort", "cutoff", "model", "seed", "code", "sex", "gap_months")
    rows = stored.select(*key, "publication", "variant", "published_auc").join(auc, key)
    return rows.with_columns(auc_difference=pl.col("auc") - pl.col("published_auc"))
