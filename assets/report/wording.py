"""How numbers, models and sources are written."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from lifecourse.assets.delphi.sources import BORROWED
from lifecourse.assets.evaluation.baseline import BASELINE
from lifecourse.models.metrics.expected_cases import WELL_CALIBRATED
from lifecourse.models.tokens import is_named

MISSING = "\N{EN DASH}"
FAULTS = {"too_high": "too high", "too_low": "too low"}  # of calibration
COX = "cox"
ADAPTATIONS = {"recalibrate": "recalibrated", "finetune": "fine-tuned"}
KINDS = {
    "lifestyle": "Lifestyle",
    "diagnosis": "Diagnoses",
    "drug": "Drugs",
    "procedure": "Procedures",
    "measurement": "Measurements",
}
BASELINE_LABEL = "Age and sex"
SOURCES = {
    "ukb": "UK Biobank",
    "denmark": "Danish registers",
    "mimic": "MIMIC-IV",
    "meds": "MEDS data set",
    "omop": "OMOP Common Data Model",
    "events": "People and events",
    "sql": "Queries over a register",
    "delphi-bin": "Delphi's binary files",
}
_LINEAR_INPUTS = {"polygenic": "polygenic scores", "biomarkers": "biomarkers", "health_rating": "health rating"}
_MODELS = {
    BASELINE: BASELINE_LABEL,
    COX: "Cox model",
    BORROWED: "Delphi, borrowed",
    **{name: name.upper() for name in ("qrisk3", "score2", "prevent", "ukbdrs", "mcv")},
    **{name: name.capitalize() for name in ("framingham", "charlson", "elixhauser", "encoder", "haemoglobin")},
    **{f"linear_{name}": f"Linear: {words}" for name, words in _LINEAR_INPUTS.items()},
    **{f"linear_delphi_{name}": f"Linear: Delphi, {words}" for name, words in _LINEAR_INPUTS.items()},
    "linear_delphi": "Linear: Delphi",
    "linear_all": "Linear: all inputs",
    "boosting": "Gradient boosting",
    "autoprognosis": "AutoPrognosis",
    "hba1c": "HbA1c",
    "health_rating": "Health rating",
    "liver": "Liver tests",
}


def count(value: float | None) -> str:
    return MISSING if value is None else f"{value:,.0f}"


def decimal(value: float | None, places: int = 3) -> str:
    return MISSING if value is None else f"{value:,.{places}f}"


def share(part: float | None, whole: float | None = 1, places: int = 1) -> str:
    return MISSING if part is None or not whole else f"{part / whole:.{places}%}"


def p_value(value: float | None) -> str:
    return MISSING if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def counted(n: int, one: str, many: str = "") -> str:
    return f"{n:,} {one if n == 1 else many or one + 's'}"


def with_interval(value: float | None, low: float | None, high: float | None, places: int = 3) -> str:
    if value is None or low is None or high is None:
        return decimal(value, places)
    return f"{value:z,.{places}f} ({low:z,.{places}f} to {high:z,.{places}f})"


def percentages(value: float | None, low: float | None, high: float | None) -> str:
    return share(value) + ("" if None in (value, low, high) else f" ({share(low)} to {share(high)})")


def estimate(row: Mapping[str, Any], name: str, places: int = 3) -> str:
    """A row's value with its interval, which is in `<name>_low` and `<name>_high`."""
    return with_interval(row.get(name), row.get(f"{name}_low"), row.get(f"{name}_high"), places)


def ratio_of_cases(row: Mapping[str, Any]) -> str:
    return with_interval(row.get("expected_over_observed"), row.get("ratio_low"), row.get("ratio_high"), 2)


def calibration_words(row: Mapping[str, Any]) -> str:
    """The verdict on a row of totals, as the end of a sentence about its expected and observed cases."""
    if row["expected_over_observed"] is None:
        return "."
    least, most = WELL_CALIBRATED
    verdicts = {
        "good": f" The whole interval is within {least} to {most}.",
        "uncertain": f" More cases are needed to tell whether it is within {least} to {most}.",
    }
    return f", a ratio of {ratio_of_cases(row)}.{verdicts.get(row['calibration'], '')}"


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def code_list(ranges: Any) -> str:
    """Of a list of codes as the settings hold it."""
    ranges = ranges if isinstance(ranges, list) else [ranges]
    return ", ".join("-".join(dict.fromkeys(each.values())) if isinstance(each, dict) else str(each) for each in ranges)


def model_label(model: str, seed: int | None = 0) -> str:
    name = _MODELS.get(model) or (model.replace("delphi", "Delphi", 1) if model.startswith("delphi") else model)
    return f"{name}, seed {seed}" if seed else name


def people_label(population: str) -> str:
    """A subgroup is spelt as the study has it."""
    return {"all": "All", "validation": "Validation"}.get(population, population)


def outcome_words(definition: Any) -> str:
    """Of a named outcome, which the settings hold as its codes or already in words."""
    return definition if isinstance(definition, str) else f"a diagnosis of {code_list(definition)}"


def index_words(index: Any) -> str:
    if isinstance(index, dict):
        return f"the day on which a first diagnosis of {code_list(index['first'])} was known"
    return {"entry": "the day of entry", "washout_end": "the end of the wash-out"}.get(index, str(index))


def gap_words(months: int) -> str:
    return f"a gap of {counted(months, 'month')}" if months else "no gap"


def diseases_of(codes: Collection[str], floor: int, where: str = "") -> str:
    """A phrase for the diseases that a mean is taken over."""
    n_diseases = sum(code != "death" and not is_named(code) for code in codes)
    parts = [counted(n_diseases, "disease")] * bool(n_diseases) + ["death"] * ("death" in codes)
    each = having_cases(floor) + where
    return listed(parts) + (f", each {each}," if len(codes) > 1 else f" {each}")


def having_cases(floor: int) -> str:
    return f"with {floor} cases or more" if floor > 1 else "with a case"
