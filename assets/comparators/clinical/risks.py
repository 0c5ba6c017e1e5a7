"""The five risk scores that need covariates, pooled over imputed copies."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lifecourse.assets.comparators.clinical.catalogue import COVARIATE_OF, FIELDS, PREVENT_OPTIONS, Score
from lifecourse.assets.comparators.clinical.impute import NOT_IMPUTED, answers_of, completed_copies, is_absent
from lifecourse.assets.comparators.clinical.predictions import AT_CUTOFF, ask_about, skip, write_score
from lifecourse.assets.comparators.covariates import define_known_covariates
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.settings.comparators import ClinicalSettings
from lifecourse.models.scores.framingham_2008 import score_framingham
from lifecourse.models.scores.inputs import Scored
from lifecourse.models.scores.prevent_2024 import rows_of_models, score_prevent
from lifecourse.models.scores.qrisk3_2017 import score_qrisk3
from lifecourse.models.scores.score2_2021 import score_score2
from lifecourse.models.scores.ukbdrs_2023 import score_ukbdrs
from lifecourse.sql import query


def write_risks(build: Build, scores: Sequence[Score]) -> None:
    known = _known(build, AT_CUTOFF)
    risks = _risks(build, scores, known)
    for score in scores:
        if score in risks:
            write_score(build, score, risks[score].with_columns(known["person_id"]))
            _note_assumptions(build, score, known)
        else:
            skip(build, [score], f"{score.title} is skipped, because {_lack(build, _absent(score, known))}.")


def _lack(build: Build, names: Sequence[str]) -> str:
    if build.cohort.has_recruitment:
        return f"the extract does not give {', '.join(f'{name} (from {FIELDS[name]})' for name in names)}"
    return f"the cohort's setting covariates gives nobody {', '.join(COVARIATE_OF.get(name, name) for name in names)}"


def risks_at_recruitment(build: Build, scores: Sequence[Score]) -> dict[Score, NDArray[np.float64]]:
    """For each row of the table `recruits`, with NaN for no score. A score that lacks an input is left out."""
    recruits = "SELECT person_id, if(is_train, 'train', 'validation') AS split, day FROM recruits"
    return {score: rows["score"].to_numpy() for score, rows in _risks(build, scores, _known(build, recruits)).items()}


def _known(build: Build, people: str) -> pl.DataFrame:
    ask_about(build, people)
    define_known_covariates(build)
    unused = set(PREVENT_OPTIONS["full"]) - set(PREVENT_OPTIONS[build.study.comparators.prevent_model])
    return build.db.sql(query("comparators/clinical/inputs")).pl().drop(unused)


def _needed(score: Score, known: pl.DataFrame) -> list[str]:
    """A laboratory's own eGFR serves where there is no creatinine."""
    has_only_egfr = is_absent(known, "creatinine_umol_l") and not is_absent(known, "egfr")
    return ["egfr" if name == "creatinine_umol_l" and has_only_egfr else name for name in score.answers]


def _absent(score: Score, known: pl.DataFrame) -> list[str]:
    return [name for name in _needed(score, known) if is_absent(known, name)]


def _risks(build: Build, scores: Sequence[Score], known: pl.DataFrame) -> dict[Score, pl.DataFrame]:
    settings = build.study.comparators
    copies: dict[Score, list[Scored]] = {score: [] for score in scores if not _absent(score, known)}
    for inputs in completed_copies(known, settings.imputations, build.study.split.seed) if copies else ():
        for score, results in copies.items():
            results.append(_apply(score, inputs, settings))
    return {score: pooled(results) for score, results in copies.items()}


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
    gaps = {name: answers_of(known, name).null_count() for name in _needed(score, known) if name not in NOT_IMPUTED}
    if settings.imputations and any(gaps.values()):
        listed = ", ".join(f"{name} {count:,}" for name, count in gaps.items() if count)
        build.note(
            score.table, f"Of {len(known):,} people, these lack an input of {score.title} before imputation: {listed}."
        )
    if unseen := [name for name in score.conditions if not known[name].any()]:
        text = f"{score.title} finds nobody with {', '.join(unseen)}; check that the extract has those diagnoses."
        build.caution(score.table, Caution.SCORE_WITHOUT_CONDITIONS, text)
    if score.name == "prevent" and (n_smaller := int((~rows_of_models(known)[settings.prevent_model]).sum())):
        text = f"People who lack an input of PREVENT's {settings.prevent_model} model and get a smaller one"
        build.note(score.table, f"{text}: {n_smaller:,}.")
