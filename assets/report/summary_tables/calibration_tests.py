"""Whether any of the study's outcomes is miscalibrated. With many looks, some interval would miss 1 by chance."""

from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from lifecourse.assets.engine.cautions import Caution
from lifecourse.expectations.evaluation import WINDOW_KEY
from lifecourse.expectations.summaries import CALIBRATION_TESTS
from lifecourse.models.metrics.expected_cases import WELL_CALIBRATED

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

LEVEL = 0.05


def write_calibration_tests(build: "Build") -> None:
    tests = calibration_tests(build.db.sql("FROM leading_results").pl())
    build.write_rows(CALIBRATION_TESTS.table, tests.to_dicts())
    if outcomes := tests.filter(pl.col("verdict") != "unproven")["outcome"].unique().sort().to_list():
        text = f"Delphi's risks are miscalibrated for {', '.join(outcomes)}. The report's findings say where and how."
        build.caution(CALIBRATION_TESTS.table, Caution.MISCALIBRATED, text)


def calibration_tests(results: pl.DataFrame) -> pl.DataFrame:
    """From rows of `longitudinal`."""
    from scipy.special import gammainc, gammaincc, ndtr

    def column(name: str) -> np.ndarray:
        return results[name].cast(pl.Float64).to_numpy()

    cases, expected, slope = column("n_cases"), column("expected_cases"), column("calibration_slope")
    error = (column("calibration_slope_high") - slope) / NormalDist().inv_cdf(0.975)
    with np.errstate(divide="ignore", invalid="ignore"):
        # The chances of so few cases and of so many, under the Poisson distribution.
        tail = np.minimum(gammaincc(cases + 1, expected), np.where(cases > 0, gammainc(cases, expected), 1))
        measures = {
            "expected_over_observed": (expected / cases, np.minimum(2 * tail, 1)),
            "calibration_slope": (slope, 2 * ndtr(-np.abs(slope - 1) / error)),
        }
    tests = pl.concat(
        results.select(*WINDOW_KEY, "n_cases").with_columns(
            measure=pl.lit(name), value=pl.Series(value), p_value=pl.Series(p_value)
        )
        for name, (value, p_value) in measures.items()
    ).drop_nans(["value", "p_value"])
    p_holm = (pl.col("p_value") * (pl.len() - pl.int_range(pl.len()))).cum_max().clip(upper_bound=1)
    (least, most), value, is_clear = WELL_CALIBRATED, pl.col("value"), pl.col("p_holm") < LEVEL
    too_high = pl.when(is_clear, value > most).then(pl.lit("too_high"))
    verdict = too_high.when(is_clear, value < least).then(pl.lit("too_low")).otherwise(pl.lit("unproven"))
    tests = tests.sort("p_value").with_columns(p_holm=p_holm).with_columns(verdict=verdict)
    return tests.drop("value").sort(*WINDOW_KEY, "measure")
