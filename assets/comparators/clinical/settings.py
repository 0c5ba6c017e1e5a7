"""The keys of [comparators] for the clinical comparators."""

from typing import Any, Literal, get_args

from pydantic import Field, field_validator

from lifecourse.assets.settings import Settings, Several

ScoreName = Literal["qrisk3", "score2", "prevent", "framingham", "ukbdrs", "charlson", "elixhauser"]


class ClinicalSettings(Settings):
    clinical_scores: Several[ScoreName] = get_args(ScoreName)
    imputations: int = Field(5, ge=0, le=100)
    score2_region: Literal["low", "moderate", "high", "very_high"] = "low"
    prevent_outcome: Literal["total_cvd", "ascvd", "heart_failure", "chd", "stroke"] = "total_cvd"
    prevent_model: Literal["base", "hba1c", "uacr", "full"] = "base"
    ukbdrs_age_limit: bool = True
    comorbidity_mode: Literal["expand", "exact"] = "expand"
    comorbidity_codes: Literal["recorded", "three-character"] = "recorded"
    comorbidity_hierarchy: bool = True
    charlson_weights: Literal["original", "quan"] = "original"

    @field_validator("clinical_scores", mode="before")
    @classmethod
    def _all_or_none(cls, given: Any) -> Any:
        if isinstance(given, bool):
            return get_args(ScoreName) if given else ()
        return given
