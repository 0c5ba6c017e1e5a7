import numpy as np
import polars as pl
import pytest


@pytest.mark.parametrize("source", ["ukb", "denmark", "mimic"])
def test_values_and_prescriptions_reveal_the_traits_that_the_truth_names(simulated, source):
    truth = simulated(source, 4_000) / "truth"
    effects, records, traits = (
        pl.read_parquet(truth / f"{n}.parquet") for n in ("record_effects", "records", "covariates")
    )

    def rows_of(name):
        stated = effects.filter(name=name, cause="lipids")
        # Some providers add digits to a code of the BNF.
        rows = records.filter(pl.col("code").str.head(8).is_in(stated["code"].str.head(8).implode()))
        return stated["ratio"][0], rows.join(traits, "person_id")

    ratio, values = rows_of("cholesterol")
    assert np.exp(np.polyfit(values["lipids"], values["value"].log(), 1)[0]) == pytest.approx(ratio, abs=0.01)
    _, statins = rows_of("simvastatin")
    assert statins["lipids"].mean() > 0.25
