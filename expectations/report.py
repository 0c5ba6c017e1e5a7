"""The tables that are made for the report alone. They are never stored."""

from lifecourse.expectations.bands import CALIBRATION_BANDS
from lifecourse.expectations.suite import Column, Suite, doubles

_QUARTILES = {"q25": "lower quartile", "median": "median", "q75": "upper quartile"}
_SUMMARISED = {
    "entry_age_years": "Age at entry",
    "exit_age_years": "Age when last seen, up to the cut-off",
    "diagnoses": "First diagnoses of one person",
}
_TABLE = Column("table", "VARCHAR", "The stored table")

POPULATION = Suite(
    "population",
    "The people as known at the cut-off, by split and in all.",
    (
        Column("split", "VARCHAR", "train, validation or all", values=("all", "train", "validation")),
        Column("n_people", "BIGINT", "People who had entered by the cut-off"),
        Column("n_female", "BIGINT", "Women among them"),
        Column("n_deaths", "BIGINT", "Those who had died"),
        Column("n_diagnoses", "BIGINT", "Their first diagnoses"),
        *doubles(person_years="Years followed since entry"),
        *(
            Column(f"{name}_{end}", "DOUBLE", f"{what}: {quartile}")
            for name, what in _SUMMARISED.items()
            for end, quartile in _QUARTILES.items()
        ),
    ),
    key=("split",),
)

_OF_BANDS = {column.name: column for column in CALIBRATION_BANDS.columns}

CALIBRATION_BINS = Suite(
    "calibration_bins",
    "The sums of calibration_bands over all diseases, however rare, by bin of the modelled rate.",
    tuple(
        _OF_BANDS[name] for name in ("model", "seed", "bin_low_per_year", "n_cases", "person_years", "expected_cases")
    ),
    key=("model", "seed", "bin_low_per_year"),
)

NOTES = Suite("notes", "What each step had to say.", (_TABLE, Column("note", "VARCHAR", "May hold exact counts")))

CHECKS = Suite(
    "checks",
    "What the gate counted.",
    (
        _TABLE,
        Column("check", "VARCHAR", "The fault that is counted"),
        Column("count", "BIGINT", "How many were found"),
        Column("allowed", "BIGINT", "The most that may be"),
        Column("out_of", "BIGINT", "Among how many", nullable=True),
    ),
)
