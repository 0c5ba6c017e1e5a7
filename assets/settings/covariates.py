"""A cohort's setting `covariates`: which of its measurements or drugs is which input of the clinical scores."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from lifecourse.assets.codes.quantities import QUANTITIES, tidy_unit
from lifecourse.assets.settings.base import Settings, Several, setting_name

# The possible values of the covariates that have no unit.
NUMBERS = {
    "sbp_sd": (0, 100),
    "cigarettes_per_day": (0, 200),
    "townsend": (-20, 20),
    "education_years": (0, 60),
    "ethnicity": (1, 9),
}
FLAGS = (
    *("smoker", "ex_smoker", "bp_treated", "statin", "corticosteroid", "atypical_antipsychotic"),
    *("erectile_dysfunction", "diabetes", "family_history", "parental_dementia", "lives_alone"),
)
COVARIATE_NAMES = (*(name for name in QUANTITIES if name != "weight"), *NUMBERS, *FLAGS)


def limits_of(covariate: str) -> tuple[float, float]:
    if quantity := QUANTITIES.get(covariate):
        return quantity.low, quantity.high
    return NUMBERS.get(covariate, (0, 1))


class Covariate(Settings):
    code: Several[Annotated[str, BeforeValidator(lambda code: str(code).strip()), Field(min_length=1)]] = ()
    unit: str | None = None  # of rows that have none, or one that is not known
    days: int = Field(180, ge=1, le=36_500)  # for which a drug counts as taken
    assume: float | None = None  # for people with no value

    @model_validator(mode="before")
    @classmethod
    def _codes_alone(cls, given: Any) -> Any:
        return given if isinstance(given, dict | Covariate) else {"code": given}

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.code and self.assume is None:
            raise ValueError("give its code, or a value for everybody as in { assume = 0 }")
        return self


def _checked(covariates: dict[str, Covariate]) -> dict[str, Covariate]:
    named = {setting_name(name): given for name, given in covariates.items()}
    for name, given in named.items():
        if name not in COVARIATE_NAMES:
            raise ValueError(f'there is no covariate "{name}"; choose from {", ".join(COVARIATE_NAMES)}')
        quantity, (low, high) = QUANTITIES.get(name), limits_of(name)
        if given.unit and not (quantity and quantity.conversion(tidy_unit(given.unit))):
            units = f"is in {' or '.join((quantity.unit, *quantity.factors))}" if quantity else "has no unit"
            raise ValueError(f'{name} {units}, and not "{given.unit}"')
        if given.assume is not None and not low <= given.assume <= high:
            raise ValueError(f"{name}: assume must be from {low} to {high}{f' {quantity.unit}' if quantity else ''}")
    return named


Covariates = Annotated[dict[str, Covariate], AfterValidator(_checked)]
