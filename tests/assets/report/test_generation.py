from types import SimpleNamespace

import polars as pl

from lifecourse.assets.report.sections.generation import trajectories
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
