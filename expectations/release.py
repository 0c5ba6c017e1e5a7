"""The columns of a table that the report works out, and that is stored only in a release."""

from lifecourse.expectations.suite import Column, Suite

_QUARTILES = {"q25": "Lower quartile", "median": "Median", "q75": "Upper quartile"}
_SPREADS = {
    "entry_age_years": ("DOUBLE", "age at entry"),
    "exit_age_years": ("DOUBLE", "age when last seen"),
    "diagnoses": ("BIGINT", "a person's number of first diagnoses"),
}

POPULATION = Suite(
    "population",
    "The people as known at the cut-off, by split and in all. Only a release has this table.",
    (
        Column("split", "VARCHAR", "all, train or validation", values=("all", "train", "validation")),
        Column("n_people", "BIGINT", "People who had entered by the cut-off"),
        Column("n_female", "BIGINT", "Women among them"),
        Column("n_deaths", "BIGINT", "Those who had died"),
        Column("n_diagnoses", "BIGINT", "Their first diagnoses"),
        Column("person_years", "DOUBLE", "Their time since entry"),
        *(
            Column(f"{name}_{ending}", kind, f"{quartile} of {meaning}")
            for name, (kind, meaning) in _SPREADS.items()
            for ending, quartile in _QUARTILES.items()
        ),
    ),
    key=("split",),
)
