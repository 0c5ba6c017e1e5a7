"""The seven scores: what each is compared on, and what it needs."""

from dataclasses import dataclass
from importlib.resources import files

from lifecourse.assets.settings.comparators import ClinicalSettings
from lifecourse.models.tokens import DEATH

# The inputs that only an answer or a measurement gives, with their fields in UK Biobank.
FIELDS = {
    "ethnicity": "21000",
    "townsend": "22189 or 189",
    "education_years": "845 and 6138",
    "lives_alone": "709",
    "family_history": "20107, 20110 and 20111",
    "parental_dementia": "20107 and 20110",
    "smoker": "20116 or 1239",
    "ex_smoker": "20116",
    "smoking_level": "3456",
    "bmi": "21001",
    "sbp": "4080 or 93",
    "sbp_sd": "both readings of 4080 or 93",
    "total_chol": "30690",
    "hdl": "30760",
    "creatinine_umol_l": "30700",
    "egfr": "30700",
    "hba1c_percent": "30750",
    "uacr_mg_g": "30500 and 30510",
    "bp_treated": "6177 and 6153",
    "statin": "6177 and 6153",
    "corticosteroid": "20003",
    "atypical_antipsychotic": "20003",
    "erectile_dysfunction": "20002",
}
# Those that have another name in a cohort's setting `covariates`.
COVARIATE_OF = {
    "smoking_level": "cigarettes_per_day",
    "creatinine_umol_l": "creatinine or egfr",
    "hba1c_percent": "hba1c",
    "uacr_mg_g": "uacr",
}
PREVENT_OPTIONS = {
    "base": (),
    "hba1c": ("hba1c_percent",),
    "uacr": ("uacr_mg_g",),
    "full": ("hba1c_percent", "uacr_mg_g"),
}


@dataclass(frozen=True)
class Score:
    name: str
    title: str
    outcome: str
    meaning: str
    answers: tuple[str, ...] = ()  # of FIELDS; none for a score of the history alone
    conditions: tuple[str, ...] = ()  # taken as absent unless recorded or reported
    notice: str | None = None
    horizon_years: int = 10  # of a risk

    @property
    def table(self) -> str:
        return f"predictions_{self.name}"


_CVD_ANSWERS = ("smoker", "sbp", "total_chol", "hdl")
_QRISK3_ANSWERS = (
    *("ex_smoker", "smoking_level", "bmi", "sbp_sd", "ethnicity", "townsend", "family_history"),
    *("bp_treated", "corticosteroid", "atypical_antipsychotic", "erectile_dysfunction"),
)
_QRISK3_CONDITIONS = ("atrial_fibrillation", "migraine", "rheumatoid_arthritis", "sle", "ckd", "severe_mental_illness")
# Read as a file, since importing the scores would load Polars for every command.
_QRISK3_DISCLAIMER = files("lifecourse.models") / "scores" / "tables" / "qrisk3_disclaimer.txt"
_QRISK3_NOTICE = " ".join(_QRISK3_DISCLAIMER.read_text(encoding="utf-8").split())
_WITH_AGE = "log odds from age, sex and the comorbidity"


def chosen_scores(settings: ClinicalSettings) -> list[Score]:
    scores = (
        Score(
            "qrisk3",
            "QRISK3",
            "cvd",
            "ten-year risk of coronary heart disease, ischaemic stroke or TIA, by an unofficial implementation",
            (*_CVD_ANSWERS, *_QRISK3_ANSWERS),
            ("diabetes", *_QRISK3_CONDITIONS),
            _QRISK3_NOTICE,
        ),
        Score(
            "score2",
            "SCORE2",
            "cvd",
            "ten-year risk of cardiovascular death, myocardial infarction or stroke",
            _CVD_ANSWERS,
            ("diabetes",),
        ),
        Score(
            "prevent",
            "PREVENT",
            "cvd",
            f"ten-year risk of {settings.prevent_outcome}",
            (
                *_CVD_ANSWERS,
                "bmi",
                "creatinine_umol_l",
                "bp_treated",
                "statin",
                *PREVENT_OPTIONS[settings.prevent_model],
            ),
            ("diabetes",),
        ),
        Score(
            "framingham",
            "Framingham",
            "cvd",
            "ten-year risk of any cardiovascular disease",
            (*_CVD_ANSWERS, "bp_treated"),
            ("diabetes",),
        ),
        Score(
            "ukbdrs",
            "UKBDRS",
            "dementia",
            "fourteen-year risk of dementia",
            ("education_years", "parental_dementia", "townsend", "lives_alone", "bp_treated", "statin"),
            ("diabetes", "depression", "stroke_tia", "hypertension", "high_cholesterol"),
            horizon_years=14,
        ),
        Score("charlson", "Charlson", DEATH, f"{_WITH_AGE} index, with the {settings.charlson_weights} weights"),
        Score("elixhauser", "Elixhauser", DEATH, f"{_WITH_AGE} index, with van Walraven's weights"),
    )
    return [score for score in scores if score.name in settings.clinical_scores]
