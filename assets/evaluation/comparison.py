"""All models side by side in the outcome window: the comparators' rows, paired tests, and who was left out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lifecourse.assets.comparators.comparator import Comparator
from lifecourse.assets.delphi.sources import OWN_VALIDATION
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.evaluation.baseline import BASELINE
from lifecourse.assets.evaluation.longitudinal import explain_longitudinal
from lifecourse.assets.evaluation.scorers import Scorer
from lifecourse.assets.evaluation.window import (
    WINDOW_SUITES,
    ResultRows,
    horizons_with_cases,
    open_window,
    populations,
)
from lifecourse.assets.split.outcomes import outcome_of
from lifecourse.expectations.evaluation import COMPARATOR_COVERAGE, LONGITUDINAL, PAIRED_AUC, of_one_model
from lifecourse.models.metrics.delong import paired_test
from lifecourse.models.metrics.longitudinal import PREVALENT, RiskSet, Window
from lifecourse.models.metrics.weighted import Weighted, discrimination
from lifecourse.models.metrics.window_measures import measure, risk_while_seen
from lifecourse.sql import identifier, query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

Populations = Mapping[str, NDArray[np.bool_]]


@dataclass(frozen=True)
class _Model:
    name: str
    seed: int
    table: str  # of its predictions
    validation: str = OWN_VALIDATION
    is_comparator: bool = False
    is_risk: bool = False
    notice: str | None = None

    @property
    def is_delphi(self) -> bool:
        return not self.is_comparator and self.name != BASELINE


@dataclass(frozen=True)
class OutcomeInWindow:
    """What happened to everyone in one window."""

    about: Mapping[str, object]
    window: Window
    risk_set: RiskSet
    seen_days: NDArray[np.int32]
    onset_day: NDArray[np.int32]

    @property
    def counts(self) -> NDArray[np.bool_]:
        return (self.seen_days > 0) & (self.onset_day != PREVALENT)


@dataclass(frozen=True)
class _Scores:
    model: _Model
    populations: Populations
    score: NDArray[np.float64]  # (people,): NaN where there is none
    why_missing: pa.DictionaryArray


def build_comparison(scorers: Sequence[Scorer], comparators: Sequence[Comparator], build: "Build") -> None:
    models = [_Model(scorer.name, scorer.seed, scorer.predictions.table, scorer.validation) for scorer in scorers]
    models += [
        _Model(c.name, 0, c.table, is_comparator=True, is_risk=_gives_risks(build, c), notice=c.notice)
        for c in comparators
    ]
    covered = {model: _covered(build, model) for model in models}
    results, horizons = ResultRows(), horizons_with_cases(build)
    for horizon in horizons:
        window = open_window(build, horizon)
        people = {condition: populations(build, condition) for condition in {model.validation for model in models}}
        for name in sorted({name for pairs in covered.values() for years, name in pairs if years == horizon}):
            outcome = read_outcome(build, window, horizon, name)
            scores = [_scores_of(build, m, people[m.validation]) for m in models if (horizon, name) in covered[m]]
            for of_model in scores:
                if of_model.model.is_comparator:
                    _add_comparator(results, outcome, of_model)
            for first, second in _pairs(scores):
                _add_pair(results, outcome, first, second)
    for model in models:
        if model.is_comparator and not any(years in horizons for years, _ in covered[model]):
            row = {"model": model.name, "status": "skipped", "reason": _why_skipped(build, model, horizons)}
            results.add(COMPARATOR_COVERAGE, row)

    build.db.register("pairs", results.table(PAIRED_AUC))
    build.write(PAIRED_AUC.table, query("evaluation/holm"))
    for suite in (*WINDOW_SUITES, COMPARATOR_COVERAGE):
        build.db.register("new_rows", results.table(suite))
        parts = [of_one_model(suite, scorer.table).table for scorer in scorers if suite in WINDOW_SUITES]
        build.write(suite.table, " UNION ALL ".join(f"FROM {part}" for part in ("new_rows", *parts)) + " ORDER BY ALL")
    explain_longitudinal(build)


def _gives_risks(build: "Build", comparator: Comparator) -> bool:
    if not comparator.is_window_risk:
        return False
    if outside := build.value(f"SELECT count(*) FROM {identifier(comparator.table)} WHERE score NOT BETWEEN 0 AND 1"):
        build.caution(
            LONGITUDINAL.table,
            Caution.COMPARATOR_NOT_A_RISK,
            f"{comparator.name} has {outside:,} scores outside 0 to 1, so it is ranked but not calibrated.",
        )
    return not outside


def _covered(build: "Build", model: _Model) -> set[tuple[int, str]]:
    return set(build.db.execute(f"SELECT DISTINCT horizon_years, outcome FROM {identifier(model.table)}").fetchall())


def _why_skipped(build: "Build", model: _Model, horizons: Sequence[int]) -> str:
    if not horizons:
        return "There is no longitudinal test."
    return " ".join(build.manifest(build.step.key(model.table)).notes) or "It gave no predictions."


def read_outcome(build: "Build", window: Window, horizon: int, name: str) -> OutcomeInWindow:
    build.set(outcome=name)
    outcome = outcome_of(build.study, name)
    risk_set = RiskSet.of(outcome.tokens(()), outcome.only_sex)
    labelled = build.db.execute("FROM day_labels WHERE outcome = ?", [name]).fetchnumpy()
    onset_day = np.zeros_like(window.death_day)
    onset_day[labelled["place"]] = labelled["onset_day"]
    return OutcomeInWindow(
        {"horizon_years": horizon, "outcome": name}, window, risk_set, window.seen_days(risk_set), onset_day
    )


def read_scores(build: "Build", table: str) -> pa.Table:
    """For the outcome last read, and each person of the window: `score`, or NaN and `why_missing`."""
    return build.db.sql(query("evaluation/outcome_scores").format(predictions=identifier(table))).to_arrow_table()


def _scores_of(build: "Build", model: _Model, people: Populations) -> _Scores:
    rows = read_scores(build, model.table)
    return _Scores(model, people, rows["score"].to_numpy(), rows["why_missing"].combine_chunks().dictionary_encode())


def _add_comparator(results: ResultRows, outcome: OutcomeInWindow, scores: _Scores) -> None:
    model, reasons = scores.model, [None, *scores.why_missing.dictionary.to_pylist()]
    reason = scores.why_missing.indices.fill_null(-1).to_numpy() + 1
    for population, is_member in scores.populations.items():
        about = {**outcome.about, "model": model.name, "seed": 0, "population": population, "notice": model.notice}
        people = np.flatnonzero(is_member & (reason == 0))
        score, counts = scores.score[people], outcome.counts[people]
        seen = outcome.window.observation(outcome.risk_set, people)
        measures = measure(score, counts, outcome.onset_day[people], seen, model.is_risk)
        if model.is_risk:
            days = outcome.window.exposed_days[people][:, outcome.risk_set.registers].min(axis=1).astype(np.int32)
            onset_day = outcome.onset_day[people][counts]
            measures.expect(risk_while_seen(score, days, onset_day[onset_day > 0], seen)[counts].sum())
        results.add_measures(about, measures)

        at_risk = is_member & outcome.counts
        tallies = (
            np.bincount(reason[mask], minlength=len(reasons)) for mask in (at_risk, at_risk & (outcome.onset_day > 0))
        )
        for why, n_people, n_cases in zip(reasons, *tallies, strict=True):
            if n_people or why is None:
                row = {"status": "scored" if why is None else "not_scored", "reason": why}
                results.add(COMPARATOR_COVERAGE, {**about, **row, "n_people": n_people, "n_cases": n_cases})


def _pairs(scores: Sequence[_Scores]) -> Iterator[tuple[_Scores, _Scores]]:
    """Each Delphi with every other model, and each comparator with the baseline."""
    for place, first in enumerate(scores):
        if first.model.is_delphi:
            yield from ((first, second) for second in scores[place + 1 :])
        elif first.model.is_comparator:
            yield from ((first, second) for second in scores if second.model.name == BASELINE)


def _add_pair(results: ResultRows, outcome: OutcomeInWindow, first: _Scores, second: _Scores) -> None:
    in_both = ~np.isnan(first.score) & ~np.isnan(second.score)
    for population, is_member in first.populations.items():
        # Models of different splits share only those validation people who are new to both.
        people = np.flatnonzero(in_both & is_member & second.populations[population])
        seen = outcome.window.observation(outcome.risk_set, people)
        weight = seen.weight(outcome.onset_day[people]) * outcome.counts[people]
        people, weight = people[weight > 0], weight[weight > 0]
        is_case, both = outcome.onset_day[people] > 0, (first.score[people], second.score[people])
        if is_case.all() or not is_case.any() or not seen.reaches_the_end:
            continue
        test = paired_test(is_case, *both, weight)
        precisions = [
            discrimination(Weighted(score[is_case], weight[is_case]), Weighted(score[~is_case], weight[~is_case]))[1]
            for score in both
        ]
        difference, margin = test.auc_a - test.auc_b, NormalDist().inv_cdf(0.975) * test.difference_variance**0.5
        row = {
            "model": first.model.name,
            "seed": first.model.seed,
            "other_model": second.model.name,
            "other_seed": second.model.seed,
            "population": population,
            "n_cases": np.count_nonzero(is_case),
            "n_controls": np.count_nonzero(~is_case),
            "auc": test.auc_a,
            "other_auc": test.auc_b,
            "average_precision": precisions[0],
            "other_average_precision": precisions[1],
            "auc_difference": difference,
            "difference_low": difference - margin,
            "difference_high": difference + margin,
            "z": test.z,
            "p_value": test.p_value,
            "notice": first.model.notice or second.model.notice,
        }
        results.add(PAIRED_AUC, {**outcome.about, **row})
