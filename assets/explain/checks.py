"""The tables `effect_checks`, `effect_checks_by_time` and `effect_curves`: classical estimates beside SHAP's."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.rows import arrow_schema
from lifecourse.assets.errors import listed
from lifecourse.assets.explain.adjustment import adjustment_set
from lifecourse.assets.split.histories import history_batches
from lifecourse.assets.study import Study
from lifecourse.expectations.explain import EFFECT_CHECKS, EFFECT_CHECKS_BY_TIME, EFFECT_CURVES
from lifecourse.models.explain.exposure import BAND_END_YEARS, BAND_START_YEARS, OnsetsByToken, levels_of_habit
from lifecourse.models.explain.matched import MatchedCohort, MatchedResult
from lifecourse.models.tokens import LIFESTYLE, SEXES
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.models.explain.cox import CoxResult

STRONGEST_PAIRS = 20
OTHER_TOKENS = 8
FEWEST_PEOPLE = 2000
# The fewest people in shap_effects for a pair to be ranked, or a token to be adjusted for.
FEWEST_SHAP_PEOPLE = 20
FEWEST_EXPECTED_CASES = 5
# Each holds arrays of the whole cohort.
_MOST_PAIRS_AT_ONCE = 4
_SUITES = (EFFECT_CHECKS, EFFECT_CHECKS_BY_TIME, EFFECT_CURVES)

Row = dict[str, Any]
Pair = tuple[str, str]
Covariates = dict[str, list[str]]  # each starts with the first of its tokens


class _Pick(NamedTuple):
    rank: int
    share: float  # of the pairs that could have been picked, those that were


class _Checked(NamedTuple):
    """One pair's rows of each of _SUITES, without SHAP's columns."""

    overall: list[Row]
    by_time: list[Row]
    curve: list[Row]


def build_checks(build: Build) -> None:
    build.set(fewest_people=FEWEST_SHAP_PEOPLE, fewest_cases=FEWEST_EXPECTED_CASES, pairs=STRONGEST_PAIRS)
    picks = _strongest_pairs(build)
    pairs = list(dict.fromkeys([*picks, *build.study.explain.pairs]))
    checked = _check_pairs(build, pairs, picks) if pairs else []

    for place, suite in enumerate(_SUITES):
        schema = arrow_schema(suite)
        build.db.register("classical", pa.Table.from_pylist([row for each in checked for row in each[place]], schema))
        if suite is EFFECT_CURVES:
            build.write(suite.table, "FROM classical")
        else:
            shap, band = ("shap_effects", "") if suite is EFFECT_CHECKS else ("shap_effects_by_time", "years_since_low")
            build.write(suite.table, query("explain/side_by_side").format(shap=shap, band=band and f", {band}"))
    _note_gaps(build, "shap_ratio IS NULL", "the model lacks a code, or nobody explained had the token first")
    _note_gaps(build, "cox_ratio IS NULL OR nelson_aalen_ratio IS NULL", "there are too few cases for a classical one")


def _check_pairs(build: Build, pairs: list[Pair], picks: dict[Pair, _Pick]) -> list[_Checked]:
    named = _named_covariates(build)
    others = [_adjusted_for(build, named, *pair) for pair in pairs]
    used = {token for each in others for tokens in each.values() for token in tokens}.union(*pairs, SEXES, LIFESTYLE)
    build.db.execute("CREATE TABLE used AS SELECT unnest(?) AS token", [sorted(used)])
    build.view("used_sequences", "FROM sequences SEMI JOIN used USING (token)")
    everyone = [people for _, people in history_batches(build.db, batch_people=2**40, sequences="used_sequences")]
    if not everyone:
        return []
    with ThreadPoolExecutor(min(build.threads, _MOST_PAIRS_AT_ONCE)) as workers:
        check = partial(_check, build.study, OnsetsByToken(everyone[0]))
        return list(workers.map(check, pairs, others, map(picks.get, pairs)))


def _strongest_pairs(build: Build) -> dict[Pair, _Pick]:
    is_large = build.rows("follow_up") >= FEWEST_PEOPLE
    pairs = build.db.sql(query("explain/strongest_pairs")).fetchall() if is_large else []
    if not pairs:
        build.note(
            EFFECT_CHECKS.table,
            f"No SHAP effects were picked for the classical checks: that takes {FEWEST_PEOPLE:,} people, "
            f"and {FEWEST_SHAP_PEOPLE} explained with one disease.",
        )
    return {(token, outcome): _Pick(rank, len(pairs) / among) for rank, (token, outcome, among) in enumerate(pairs, 1)}


def _named_covariates(build: Build) -> Covariates | None:
    if (named := adjustment_set(build.study)) is None:
        return None
    seen = [token for (token,) in build.db.sql("SELECT DISTINCT token FROM sequences ORDER BY token").fetchall()]
    members = {name: outcome.tokens(seen) if outcome else [name] for name, outcome in named.items()}
    covariates = {name: [token for token in tokens if token in seen] for name, tokens in members.items()}
    if absent := [name for name, tokens in covariates.items() if not tokens]:
        build.note(EFFECT_CHECKS.table, f"Nobody has {listed(absent)}, so no check is adjusted for that.")
    return covariates


def _adjusted_for(build: Build, named: Covariates | None, token: str, outcome: str) -> Covariates:
    left_out = [token, *levels_of_habit(token)]
    if named is None:
        build.set(outcome=outcome, left_out=left_out, tokens=OTHER_TOKENS)
        named = {other: [other] for (other,) in build.db.sql(query("explain/other_tokens")).fetchall()}
    kept = {name: [each for each in named[name] if each not in (*left_out, outcome)] for name in sorted(named)}
    return {name: tokens for name, tokens in kept.items() if tokens}


def _check(study: Study, onsets: OnsetsByToken, tokens: Pair, others: Covariates, pick: _Pick | None) -> _Checked:
    from lifecourse.models.explain.cox import cox_ratios

    token, outcome = tokens
    other_onsets = [np.min([onsets.of(each) for each in members], axis=0) for members in others.values()]
    exposure, pair = onsets.exposure(token, outcome), {"token": token, "outcome": outcome}
    matched = MatchedCohort(exposure, study.split.seed)
    is_named = tokens in study.explain.pairs
    columns = partial(_columns, pick.share if pick and not is_named else 1)
    overall, *bands = (
        pair | columns("cox", cox) | columns("nelson_aalen", crude)
        for cox, crude in zip(cox_ratios(exposure, other_onsets), matched.ratios(), strict=True)
    )
    return _Checked(
        [overall | {"shap_rank": pick and pick.rank, "is_named": is_named, "cox_adjusted_for": " ".join(others)}],
        [
            row | {"years_since_low": low, "years_since_high": high}
            for row, low, high in zip(bands, BAND_START_YEARS, BAND_END_YEARS, strict=True)
        ],
        [pair | point._asdict() | columns("nelson_aalen", point.result) for point in matched.curve()],
    )


def _columns(share_picked: float, method: str, result: "CoxResult | MatchedResult") -> Row:
    estimate = result.estimate.picked(share_picked)
    return result._asdict() | {f"{method}_{name}": value for name, value in estimate._asdict().items()}


def _note_gaps(build: Build, condition: str, cause: str) -> None:
    found = build.db.sql(f"SELECT token || ' to ' || outcome FROM effect_checks WHERE {condition} ORDER BY 1")
    if pairs := [pair for (pair,) in found.fetchall()]:
        build.note(EFFECT_CHECKS.table, f"A ratio is missing for {listed(pairs)}: {cause}.")
