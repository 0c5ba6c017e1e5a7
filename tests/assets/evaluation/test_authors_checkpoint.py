import polars as pl
import pytest
from studies import build, table, write_study


def test_the_authors_checkpoint_scores_what_their_own_evaluation_gives(tmp_path, shared_data):
    folder = shared_data / "delphi-demo"
    cohort = {"source": "delphi-bin", "path": folder, "model": folder / "ckpt.pt"}
    study = write_study(
        tmp_path,
        {"c": cohort},
        evaluation={"ages": [40, 80], "min_band_cases": 1, "gap_months": [0, 12]},
        run={"threads": 1},
    )
    build(study, select=["auc"])

    common = table(study, "auc").filter(pl.col("n_cases") >= 100, sex="both")
    for model, gap, expected in [("delphi", 0, 0.654), ("delphi", 12, 0.628), ("age_sex", 0, 0.52)]:
        rows = common.filter(model=model, gap_months=gap)
        assert len(rows) == 290
        assert rows["auc"].mean() == pytest.approx(expected, abs=0.01)
