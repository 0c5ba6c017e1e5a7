"""The comparison at recruitment: single markers and fitted scores of the validation people, each beside Delphi."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from lifecourse.assets.codes.lists import CodeRange
from lifecourse.assets.codes.outcomes import Outcome
from lifecourse.assets.comparators.learned.measurements import Floats
from lifecourse.assets.errors import listed
from lifecourse.expectations.learned import RECRUITMENT_AUC
from lifecourse.models.comparators.examples import CASE, CONTROL, NEITHER, Examples
from lifecourse.models.comparators.stratified_auc import stratified_auc
from lifecourse.models.histories import DAYS_PER_YEAR
from lifecourse.models.metrics.ranking import auc_interval

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

TABLE = RECRUITMENT_AUC.table
DIABETES, ANAEMIA, LIVER_DISEASE = "E10-E14", "D60-D64", "K70-K77"
MARKER_OUTCOMES = {name: Outcome(name, (CodeRange(*name.split("-")),)) for name in (DIABETES, ANAEMIA, LIVER_DISEASE)}
WOMEN_ONLY = ("C50",)
BAND_YEARS = 5

Scores = dict[tuple[str, str], Floats]  # by model and outcome
Row = dict[str, object]


def marker_scores(
    build: "Build", measured: Mapping[str, Floats], examples: Examples, is_train: NDArray[np.bool_]
) -> Scores:
    """Each measurement of `examples` as it is, turned so that higher means more at risk."""
    scores = {("health_rating", outcome): measured["health_rating"] for outcome in examples.outcomes}
    scores["hba1c", DIABETES] = measured["hba1c_mmol_mol"]
    scores["haemoglobin", ANAEMIA] = -measured["haemoglobin_g_dl"]
    # Red cells are small in some anaemias and large in others, so the training people decide.
    mcv, labels = measured["mcv_fl"], examples.labels[:, examples.outcomes.index(ANAEMIA)]
    cases, controls = (mcv[is_train & (labels == label) & ~np.isnan(mcv)] for label in (CASE, CONTROL))
    is_known = min(len(cases), len(controls)) >= build.study.comparators.min_training_cases
    is_high = is_known and np.median(cases) > np.median(controls)
    scores["mcv", ANAEMIA] = mcv if is_high else -mcv
    if is_high:
        build.note(TABLE, "A higher mcv counts as more risk of anaemia, as it does among the training people.")
    if absent := sorted({model for (model, _), values in scores.items() if np.isnan(values).all()}):
        build.note(TABLE, f"There is no row for {', '.join(absent)}, which the extract lacks.")
    return scores


def write_recruitment_auc(build: "Build", rows: Iterable[Row], outcomes: Iterable[str]) -> None:
    # Delphi is judged at each horizon, and two of those can be the same.
    distinct = {tuple(row[name] for name in RECRUITMENT_AUC.key): row for row in rows}.values()
    build.write_rows(TABLE, list(distinct))
    if lacking := [outcome for outcome in outcomes if all(row["outcome"] != outcome for row in distinct)]:
        build.note(
            TABLE, f"No band of sex and age has enough validation cases after recruitment for {listed(lacking)}."
        )


def judged(
    build: "Build",
    scores: Scores,
    examples: Examples,
    is_validation: NDArray[np.bool_],
    is_male: NDArray[np.bool_],
    horizon_years: int,
) -> Iterator[Row]:
    evaluation, age_years = build.study.evaluation, examples.age_days / DAYS_PER_YEAR
    youngest, oldest = evaluation.ages
    stratum = ((age_years - youngest) // BAND_YEARS).astype(np.int64) * 2 + is_male
    is_judged = is_validation & (age_years >= youngest) & (age_years < oldest)
    for (model, outcome), values in sorted(scores.items()):
        labels, delphi = examples.labels[:, examples.outcomes.index(outcome)], scores.get(("delphi", outcome))
        can_count = is_judged & (labels != NEITHER) & ~(is_male & (outcome in WOMEN_ONLY))
        for sex, is_of_sex in (("both", True), ("female", ~is_male), ("male", is_male)):
            counts = can_count & is_of_sex & ~np.isnan(values)
            other = values if delphi is None else delphi
            result = stratified_auc(
                values[counts], other[counts], labels[counts] == CASE, stratum[counts], evaluation.min_band_cases
            )
            if result is None:
                continue
            low, high = auc_interval(np.array(result.auc), np.array(result.variance))
            yield {
                **result._asdict(),
                "model": model,
                "outcome": outcome,
                "sex": sex,
                "horizon_years": horizon_years,
                "n_missing": int((can_count & is_of_sex).sum() - counts.sum()),
                "ci_low": float(low),
                "ci_high": float(high),
                "delphi_auc": None if delphi is None else result.other_auc,
                "p_value": None if delphi is None or model == "delphi" else result.p_value,
            }
