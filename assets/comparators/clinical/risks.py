"""The five risk scores that need UK Biobank's covariates, pooled over imputed copies."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lifecourse.assets.build import Build
from lifecourse.assets.comparators.clinical.catalogue import FIELDS, PREVENT_OPTIONS, Score
from lifecourse.assets.comparators.clinical.completing import NOT_IMPUTED, answers_of, completed_copies, is_absent
from lifecourse.assets.comparators.clinical.settings import ClinicalSettings
from lifecourse.assets.comparators.clinical.writing import skip, write_score
from lifecourse.models.scores.framingham_2008 import score_framingham
from lifecourse.models.scores.inputs import Scored
from lifecourse.models.scores.prevent_2024 import rows_of_models, score_prevent
from lifecourse.models.scores.qrisk3_2017 import score_qrisk3
from lifecourse.models.scores.score2_2021 import score_score2
from lifecourse.models.scores.ukbdrs_2023 import score_ukbdrs
from lifecourse.sql import query


def write_risks(build: Build, scores: Sequence[Score]) -> None:
    settings = build.study.comparators
    known = build.db.sql(query("comparators/clinical/inputs")).pl()
    known = known.drop(set(PREVENT_OPTIONS["full"]) - set(PREVENT_OPTIONS[settings.prevent_model]))
    copies: dict[Score, list[Scored]] = {}
    for score in scores:
        if absent := [name for name in score.answers if is_absent(known, name)]:
            listed = ", ".join(f"{name} (from {FIELDS[name]})" for name in absent)
            skip(build, [score], f"{score.title} is skipped, because the extract does not give {listed}.")
        else:
            copies[score] = []
    if not copies:
        return
    for inputs in completed_copies(known, settings.imputations, build.study.split.seed):
        for score, results in copies.items():
            results.append(_apply(score, inputs, settings))
    for score, results in copies.items():
        write_score(build, score, pooled(results).with_columns(known["person_id"]))
        _note_assumptions(build, score, known)


def pooled(copies: Sequence[Scored]) -> pl.DataFrame:
    """Rubin's rule for a person's score is the mean. It is missing if any copy has none."""
    risks = np.stack([copy.risk for copy in copies])
    first_fault = pl.coalesce([copy.why_missing for copy in copies])
    is_in_all = pl.all_horizontal([copy.why_missing.is_not_null() for copy in copies])
    return pl.select(
        score=pl.Series(risks.mean(axis=0), nan_to_null=True),
        why_missing=pl.when(is_in_all).then(first_fault).otherwise(first_fault + " in some imputed copies"),
    )


def _apply(score: Score, inputs: pl.DataFrame, settings: ClinicalSettings) -> Scored:
    match score.name:
        case "qrisk3":
            return score_qrisk3(inputs)
        case "score2":
            return score_score2(inputs.with_columns(region=pl.lit(settings.score2_region)))
        case "prevent":
            return score_prevent(inputs, outcome=settings.prevent_outcome)
        case "framingham":
            return score_framingham(inputs)
        case _:
            return score_ukbdrs(inputs, age_limit=settings.ukbdrs_age_limit)


def _note_assumptions(build: Build, score: Score, known: pl.DataFrame) -> None:
    settings = build.study.comparators
    gaps = {name: answers_of(known, name).null_count() for name in score.answers if name not in NOT_IMPUTED}
    if settings.imputations and any(gaps.values()):
        listed = ", ".join(f"{name} {count:,}" for name, count in gaps.items() if count)
        build.note(
            score.table, f"Of {len(known):,} people, these lack an input of {score.title} before imputation: {listed}."
        )
    if unseen := [name for name in score.conditions if not known[name].any()]:
        text = f"{score.title} finds nobody with {', '.join(unseen)}; check that the extract has those diagnoses."
        build.note(score.table, text)
    if score.name == "prevent" and (n_smaller := int((~rows_of_models(known)[settings.prevent_model]).sum())):
        text = f"People who lack an input of PREVENT's {settings.prevent_model} model and get a smaller one"
        build.note(score.table, f"{text}: {n_smaller:,}.")
