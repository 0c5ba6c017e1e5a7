"""Who was studied, what was dropped, and how training went."""

from dataclasses import replace

from lifecourse.expectations import delphi, extract, split
from lifecourse.expectations.report import POPULATION
from lifecourse.release.rules import COUNT, LOSS, QUARTILE, each, ratio, sheet

_ATTRITION = sheet(
    extract.ATTRITION,
    "step unit reason step_number",
    ("n_in",),
    {"count": COUNT.needing("n_in - count"), "n_in": COUNT, "n_out": COUNT},
    shaping="A reason with a small count has no row.",
)

SHEETS = (
    _ATTRITION,
    replace(_ATTRITION, suite=split.CUTOFF_ATTRITION),
    sheet(
        extract.QUALITY_PROFILE,
        "section step measure source year",
        ("count", "out_of - count", "n_people"),
        {"count": COUNT, "out_of": COUNT, "share": ratio("count", "out_of")},
        supporting=("n_people",),
    ),
    sheet(
        POPULATION,
        "split",
        ("n_people",),
        each(COUNT, "n_people n_diagnoses person_years"),
        {name: COUNT.needing(f"n_people - {name}") for name in ("n_female", "n_deaths")},
        *(
            each(QUARTILE, f"{name}_q25 {name}_median {name}_q75")
            for name in ("entry_age_years", "exit_age_years", "diagnoses")
        ),
    ),
    sheet(
        delphi.TRAINING_CURVE,
        "step is_best",
        ("n_train",),
        {"train_loss": LOSS, "tuning_loss": LOSS.needing("n_tuning")},
        supporting=("n_train", "n_tuning"),
    ),
)
