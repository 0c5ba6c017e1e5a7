"""The parameters of the hazards: named effects that never change, and others drawn from `effects_seed`."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lifecourse.simulator.hazards import DAYS_PER_YEAR, OLDEST_AGE_YEARS, Effect, Hazards
from lifecourse.simulator.lives import draw_traits
from lifecourse.simulator.outcomes import CODES, DEATH, DISEASES, FEMALE_ONLY, MALE_ONLY, OUTCOMES, is_cancer
from lifecourse.simulator.recording import Recording, make_recording

HALF_LIFE_DAYS = 2 * DAYS_PER_YEAR

# Nothing else acts on either disease of these pairs, so a crude rate ratio by age and sex recovers the effect.
FIVEFOLD_PAIRS = (("K80", "K85"), ("L40", "M07"), ("H40", "H54"))
FADING_PAIR = ("B02", "G53")  # eightfold at onset
UNRELATED_CODES = ("H25", "H91", "L30", "K40", "N20")  # neither cause nor effect of anything

_CVD = "I20 I21 I22 I23 I24 I25 I63 I64 G45"
_DEMENTIA = "F00 F01 F02 F03 G30 G31"

# (kind, cause, ratio, outcomes)
_NAMED = (
    ("trait", "smoking_high", 9.0, "C34 J44 F17"),
    ("trait", "smoking_mid", 3.0, "C34 J44 F17"),
    ("trait", "smoking_former", 1.6, "C34 J44"),
    ("trait", "smoking_high", 1.9, f"{_CVD} I71 I73 C67 {DEATH}"),
    ("trait", "bmi_high", 6.0, "E66"),
    ("trait", "bmi_high", 2.6, "E11 G47 C54 M17"),
    ("trait", "bmi_high", 1.6, "I10 K76 M10"),
    ("trait", "bmi_low", 1.8, "M81"),
    ("trait", "bmi_low", 0.5, "E11 E66"),
    ("trait", "alcohol_high", 4.0, "F10 K70"),
    ("trait", "alcohol_high", 1.3, f"M10 K74 C50 {DEATH}"),
    ("trait", "south_asian", 2.0, "E11"),
    ("trait", "south_asian", 1.4, _CVD),
    ("trait", "deprivation", 1.12, f"{_CVD} {_DEMENTIA} J44 F32 {DEATH}"),
    ("trait", "blood_pressure", 1.4, "I10"),
    ("trait", "blood_pressure", 1.22, _CVD),
    ("trait", "lipids", 1.3, "E78"),
    ("trait", "lipids", 1.2, _CVD),
    ("trait", "glycaemia", 1.6, "E11"),
    ("trait", "liver", 1.5, "K70 K74 K76"),
    ("trait", "kidney", 1.5, "N18"),
    ("trait", "prs_cvd", 1.25, _CVD),
    ("trait", "prs_alzheimer", 1.5, "F00 F03 G30"),
    ("trait", "prs_diabetes", 1.3, "E11"),
    ("trait", "prs_breast", 1.4, "C50"),
    ("trait", "prs_bowel", 1.35, "C18 C20"),
    ("trait", "prs_prostate", 1.5, "C61"),
    ("lasting", "I10", 1.7, f"{_CVD} I50 N18 F01"),
    ("lasting", "E11", 1.7, f"{_CVD} {_DEMENTIA} N18"),
    ("lasting", "E11", 8.0, "H36"),
    ("lasting", "I20", 3.0, "I25"),
    ("lasting", "I21", 4.0, "I22 I23 I25 I50"),
    ("lasting", "I48", 2.2, "I63 I64 I50"),
    ("lasting", "I63", 2.5, "F01 F03"),
    ("lasting", "F32", 1.6, _DEMENTIA),
    ("lasting", "G30", 8.0, "F00"),
    ("lasting", "G20", 6.0, "F02"),
    ("lasting", "F10", 5.0, "K70"),
    ("lasting", "K63", 2.0, "C18 C20"),
    ("lasting", "N40", 1.8, "C61"),
    ("fading", "I21", 3.0, f"I22 I23 I50 {DEATH}"),
    ("fading", "G45", 4.0, "I63"),
    ("fading", "J18", 3.0, "A41 J96"),
    # Set so that a tenth or so die within 30 days of a heart attack or a stroke, and a fifth of sepsis.
    ("acute", "I21", 140.0, f"I22 I23 I48 I50 {DEATH}"),
    ("acute", "I21", 30.0, "I63"),
    ("acute", "G45", 100.0, "I63"),
    ("acute", "I63", 400.0, DEATH),
    ("acute", "I63", 50.0, "J18 I26"),
    ("acute", "I64", 400.0, DEATH),
    ("acute", "I26", 60.0, DEATH),
    ("acute", "J18", 40.0, f"A41 J96 {DEATH}"),
    ("acute", "A41", 200.0, "N17 J96"),
    ("acute", "A41", 1000.0, DEATH),
    *(("lasting", cause, 5.0, outcome) for cause, outcome in FIVEFOLD_PAIRS),
    ("fading", FADING_PAIR[0], 8.0, FADING_PAIR[1]),
)
_INTERACTIONS = (
    Effect("interaction", "I10", "N18", 2.0, "E11"),
    Effect("interaction", "I10", "I63", 1.8, "I48"),
    Effect("interaction", "J44", "J96", 2.5, "J18"),
    Effect("interaction", "F32", "F33", 2.5, "F41"),
)


def make_hazards(effects_seed: int = 0) -> Hazards:
    effects = [
        Effect(kind, cause, outcome, ratio) for kind, cause, ratio, outcomes in _NAMED for outcome in outcomes.split()
    ]
    effects += _INTERACTIONS
    for disease in DISEASES:
        if disease.death_ratio > 1:
            effects.append(Effect("lasting", disease.code, DEATH, disease.death_ratio))
            if is_cancer(disease.code):
                effects.append(Effect("fading", disease.code, DEATH, disease.death_ratio))
    effects += _drawn_effects(np.random.default_rng(effects_seed), effects)
    unscaled = replace(make_null_hazards(make_recording(effects_seed)), effects=tuple(effects))
    return replace(unscaled, baseline_per_day=unscaled.baseline_per_day / _mean_ratio(unscaled))


def make_null_hazards(recording: Recording) -> Hazards:
    """Rates that depend on age and sex alone."""
    return Hazards(CODES, _population_rates_per_day(), (), HALF_LIFE_DAYS, recording)


def _drawn_effects(rng: np.random.Generator, named: list[Effect]) -> list[Effect]:
    """Causes are common diseases, so that a cohort of some tens of thousands is enough to learn them."""
    linked = [disease for disease in DISEASES if disease.system != "apart"]
    common = [disease for disease in linked if disease.rate_at_60 >= 3.5 and disease.system != "pelvis"]
    taken = {(effect.cause, effect.outcome) for effect in named if effect.kind != "acute"}
    effects = []

    def ratio(low: float, high: float) -> float:
        return round(float(rng.uniform(low, high)), 2)

    for disease in linked:
        free = [cause for cause in common if cause != disease and (cause.code, disease.code) not in taken]
        weight = np.array([cause.rate_at_60 * (12 if cause.system == disease.system else 1) for cause in free])
        causes = [free[i].code for i in rng.choice(len(free), 4, replace=False, p=weight / weight.sum())]
        named_causes = sum(effect.outcome == disease.code and effect.kind == "lasting" for effect in named)
        lasting = 1 if named_causes >= 2 or disease.system == "cancer" else 2 if named_causes else 3
        effects += [Effect("lasting", cause, disease.code, ratio(1.6, 2.6)) for cause in causes[:lasting]]
        if rng.random() < 0.3:
            effects.append(Effect("fading", causes[3], disease.code, ratio(2, 4)))
        if rng.random() < 0.12:
            effects.append(Effect("interaction", causes[0], disease.code, ratio(1.4, 2), causes[1]))
        habit = str(rng.choice(["bmi_high", "smoking_high", "alcohol_high", "alcohol_low"], p=[0.4, 0.2, 0.2, 0.2]))
        if rng.random() < 0.6 and (habit, disease.code) not in taken:
            effects.append(Effect("trait", habit, disease.code, ratio(1.3, 1.9)))
    return effects


def _population_rates_per_day() -> NDArray[np.float64]:
    age_years = np.arange(OLDEST_AGE_YEARS + 1) + 0.5
    decades = (age_years - 60) / 10
    rates = np.empty((2, len(age_years), len(OUTCOMES)))
    for place, outcome in enumerate(OUTCOMES):
        curve = outcome.rate_at_60 / 1000 / DAYS_PER_YEAR * outcome.ratio_per_decade**decades
        if outcome.code != DEATH:
            curve *= np.exp(-0.05 * np.log(max(outcome.ratio_per_decade, 1)) * decades**2)  # levels off in old age
        if not outcome.in_children:
            curve /= 1 + np.exp((20 - age_years) / 2.5)
        if outcome.male_ratio in (FEMALE_ONLY, MALE_ONLY):
            by_sex = [outcome.male_ratio == FEMALE_ONLY, outcome.male_ratio == MALE_ONLY]
            rates[:, :, place] = np.outer(by_sex, curve)
        else:
            rates[:, :, place] = np.outer([1, outcome.male_ratio], curve) * 2 / (1 + outcome.male_ratio)
    return rates


def _mean_ratio(hazards: Hazards) -> NDArray[np.float64]:
    """Roughly what the effects multiply each rate by in a population. Dividing by it keeps incidence as listed."""
    prevalence = 1 - np.exp(-np.cumsum(hazards.baseline_per_day, axis=1) * DAYS_PER_YEAR)
    by_diseases = np.prod(1 + prevalence[..., None] * np.expm1(hazards.log_ratios("lasting")), axis=2)
    traits = draw_traits(np.random.default_rng(0), 5_000)
    return by_diseases * np.exp(traits @ hazards.log_ratios("trait")).mean(axis=0)
