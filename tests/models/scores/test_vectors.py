"""The results of the R packages and of the authors' calculator, at the tolerances of their SOURCE.md."""

import numpy as np
import polars as pl
import pytest

from lifecourse.models import scores
from lifecourse.models.scores.coefficients import table_rows
from lifecourse.models.scores.comorbidity import groups_of_people
from lifecourse.models.scores.prevent_2024 import rows_of_models


@pytest.fixture
def vectors(shared_data):
    return lambda name: pl.read_csv(shared_data / "score-vectors" / f"{name}.csv", infer_schema_length=None)


@pytest.mark.parametrize(
    ("name", "column", "options", "tolerance"),
    [
        *((name, "risk", {}, 1e-9) for name in ("qrisk3", "score2", "framingham", "ukbdrs")),
        ("ukbdrs", "risk_apoe", {"apoe": True}, 1e-9),
        ("prevent", "total_cvd", {}, 1e-9),
        *(("prevent", outcome, {"outcome": outcome}, 1e-9) for outcome in ("ascvd", "heart_failure", "chd", "stroke")),
        ("egfr", "egfr", {}, 1e-8),
    ],
)
@pytest.mark.filterwarnings("error")
def test_every_row_matches(vectors, name, column, options, tolerance):
    table = vectors(name)
    found = getattr(scores, name)(table.drop(column), **options)
    assert found.dtype == np.float64
    np.testing.assert_allclose(found, table[column].to_numpy(), rtol=0, atol=tolerance, equal_nan=True)


def test_prevent_takes_the_same_model(vectors):
    table = vectors("prevent").drop_nulls("total_cvd")
    for model, rows in rows_of_models(table).items():
        assert rows.any()
        assert rows.tolist() == (table["model"] == model).to_list()


@pytest.mark.parametrize("mode", ["exact", "expand"])
def test_comorbidity_groups_and_points(vectors, mode):
    table = vectors("comorbidity").filter(mode=mode)
    for index in ("charlson", "elixhauser"):
        names = [row["group"] for row in table_rows(index)]
        found = [[n for i, n in enumerate(names) if bits >> i & 1] for bits in groups_of_people(index, table, mode)]
        assert found == [(text or "").split() for text in table[f"{index}_groups"]]
    for ending, hierarchy in {"": True, "_flat": False}.items():
        for weights in ("original", "quan"):
            found = scores.charlson(table, mode=mode, weights=weights, hierarchy=hierarchy)
            assert found.tolist() == table[f"charlson_{weights}{ending}"].to_list()
        found = scores.elixhauser(table, mode=mode, hierarchy=hierarchy)
        assert found.tolist() == table[f"van_walraven{ending}"].to_list()
