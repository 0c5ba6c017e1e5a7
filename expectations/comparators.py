"""The suite of a model's predictions for single people."""

from lifecourse.expectations.split import HORIZON
from lifecourse.expectations.suite import PERSON_ID, Column, Rule, Suite, known_people

POINTS = Column("points", "INTEGER", "Only of a comorbidity index: the index itself", nullable=True)


def predictions_of(model: str, description: str, *more: Column) -> Suite:
    return Suite(
        f"predictions_{model}",
        description,
        (
            PERSON_ID,
            HORIZON,
            Column("outcome", "VARCHAR", "A disease, death or a named outcome"),
            Column("score", "DOUBLE", "Higher means more at risk. Null where the model cannot score the person", True),
            Column("why_missing", "VARCHAR", "The reason for a null score, such as an input out of range", True),
            *more,
        ),
        key=("person_id", "horizon_years", "outcome"),
        rules=(
            known_people("windows"),
            Rule("scores that are not finite", "NOT isfinite(score)"),
            Rule("rows with both or neither of a score and a reason", "(score IS NULL) = (why_missing IS NULL)"),
        ),
    )
