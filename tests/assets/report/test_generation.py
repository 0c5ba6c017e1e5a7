from types import SimpleNamespace

import polars as pl
import pytest

from lifecourse.assets.report.sections.generation import synthetic, trajectories
from lifecourse.assets.report.tables import schema_of


def test_the_median_error_takes_in_diseases_that_were_generated_too_often_as_well_as_too_seldom():
    real, generated = [600] * 5 + [300] * 6, [600] * 5 + [900] * 6
    ratios = pl.DataFrame(
        {"code": [f"I{20 + n}" for n in range(11)], "n_cases": real, "n_generated": generated}
    ).with_columns(start=pl.lit("history"), rate_ratio=pl.col("n_generated") / pl.col("n_cases"), ci_low=0, ci_high=9)
    view = SimpleNamespace(
        settings=lambda section: {},
        notes=lambda *tables: [],
        table=lambda name: ratios if name == "generated_rate_ratios" else pl.DataFrame(schema=schema_of(name)),
    )
    assert "a median of 200% over 11 diseases" in str(trajectories(view).findings)


@pytest.mark.parametrize(
    ("student", "teacher", "said"),
    [
        (25_000, 400_000, "25,000 synthetic people, and Delphi on 400,000 people, so the gap is not the cost of"),
        (9000, 9000, "9,000 synthetic people, and Delphi on 9,000 people."),
        (9000, None, "may have been trained on different numbers"),
    ],
)
def test_the_students_auc_comes_with_the_size_of_both_trainings(student, teacher, said):
    row = {"code": "I10", "sex": "both", "gap_months": 0, "n_cases": 900, "age_sex_auc": 0.5}
    row |= {"teacher_auc": 0.7, "student_auc": 0.68, "n_teacher_people": teacher, "n_student_people": student}
    view = SimpleNamespace(
        settings=lambda section: {"retrain": True},
        notes=lambda *tables: [],
        table=lambda name: pl.DataFrame([row]) if name == "synthetic_auc" else pl.DataFrame(schema=schema_of(name)),
    )
    (figure,) = synthetic(view).blocks
    assert said in figure.caption
