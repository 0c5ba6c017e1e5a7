"""Applying disclosure control to a study's `Results`."""

import polars as pl

from lifecourse.assets.report.results import CohortFacts, Results
from lifecourse.release.allowed import SHEETS
from lifecourse.release.csv_files import schema_of
from lifecourse.release.external_auc import external_auc, loans, published_auc
from lifecourse.release.facts import protected_facts
from lifecourse.release.rules import Rounding, protect
from lifecourse.release.small_cells import sexes_in_pairs, shaped

_WITH_BOTH_SEXES = ("auc", "recruitment_auc", "synthetic_auc")
_WITH_CODES = ("code", "outcome", "token", "neighbour", "predictor", "name")


def protected_results(results: Results, rounding: Rounding) -> Results:
    """The tables must have their supporting counts. One with no row to release is kept, empty."""
    tables: dict[str, pl.DataFrame] = {}
    for name, sheet in SHEETS.items():
        if name not in results.tables:
            continue
        schema, rows = schema_of(sheet), _to_protect(name, results, tables, rounding)
        rows = pl.DataFrame(schema=schema) if rows.is_empty() else protect(rows, sheet, rounding).cast(schema)
        if name in _WITH_BOTH_SEXES:
            rows = sexes_in_pairs(rows, sheet.suite.key)
        # Sorted by released values alone: the stored order could rank counts that round to the same number.
        tables[name] = rows.sort(pl.all())
    cohorts = {
        name: protected_facts(facts, _emptied(name, facts, tables), rounding) for name, facts in results.cohorts.items()
    }
    return Results(tables, cohorts)


def _to_protect(name: str, results: Results, released: dict[str, pl.DataFrame], rounding: Rounding) -> pl.DataFrame:
    stored = results.tables[name]
    if stored.is_empty():
        return stored
    if name == "code_names":
        return _names_of_released_codes(stored, released)
    if name == "auc_published":
        return published_auc(released["auc"], stored)
    if name == "auc_external":
        parts = [
            external_auc(released["auc"], here, there, rows["difference_ci_low"].is_not_null().any())
            for here, there in loans(results.cohorts)
            if not (rows := here.rows_of(stored)).is_empty()
        ]
        return pl.concat(parts) if parts else stored.clear()
    return shaped(name, results.tables, rounding)


def _names_of_released_codes(names: pl.DataFrame, released: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """The name of a rare code would tell that somebody has it."""
    codes = [
        rows.select("cohort", code=column).unique()
        for rows in released.values()
        for column in _WITH_CODES
        if column in rows
    ]
    return names.join(pl.concat(codes), ["cohort", "code"], "semi") if codes else names.clear()


def _emptied(cohort: str, facts: CohortFacts, released: dict[str, pl.DataFrame]) -> dict[str, list[str]]:
    """By cut-off, the tables with no released row. Those that were empty and those that were suppressed look alike."""
    return {
        cutoff: [
            name
            for name in found.built
            if name in released and released[name].filter(cohort=cohort, cutoff=cutoff).is_empty()
        ]
        for cutoff, found in facts.cutoffs.items()
    }
