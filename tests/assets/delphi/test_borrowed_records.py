"""A borrowed model among people whose records or split are not the lender's."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from delphi_models import VOCABULARY, model_with_rates
from studies import build, events_study, manifest, random_population, table, write_study

from lifecourse.assets.delphi.sources import delphi_sources
from lifecourse.assets.study import load_study
from lifecourse.models.delphi.bundle import save_bundle
from lifecourse.models.delphi.record_effects import RecordEffects, kind_bit
from lifecourse.models.delphi.record_features import Scale, record_group

TOKEN = "measurement:local:marker"


def expected_cases(folder, value):
    """Of E11, whose rate the model doubles for each standard deviation of the marker: 1, about a mean of 5."""
    places = np.array([[kind_bit(TOKEN), VOCABULARY.index("E11"), record_group(0) + 1]])
    weights = np.array([[np.log(2), 0, 0, 0, 0, 0]], dtype=np.float32)
    effects = RecordEffects((TOKEN,), {TOKEN: Scale([3, 7], [-2, 2])}, places, weights)
    save_bundle(replace(model_with_rates([0.001] * 4), record_effects=effects), folder / "bundle")
    people, events = random_population(150)
    taken = {"kind": "measurement", "code": "marker", "value": value, "date": date(2009, 1, 1)}
    events += [{"person_id": person["person_id"], **taken} for person in people]
    study = events_study(folder, people, events, {"model": "bundle", "cutoffs": [date(2018, 1, 1)]})
    build(study, select=["longitudinal_delphi"])
    notes = manifest(study, "c/longitudinal_delphi/cutoff=2018-01-01")["notes"]
    rows = table(study, "longitudinal_delphi").filter(outcome="E11", population="all")
    return rows["expected_cases"].item(), any("another scale" in note for note in notes)


def test_a_measurement_on_another_scale_is_not_read_as_an_extreme_value(tmp_path):
    (high, is_high_told), (other, is_other_told) = (expected_cases(tmp_path / str(v), v) for v in (6, 600))
    assert high / other == pytest.approx(2, rel=0.02)
    assert is_other_told and not is_high_told


@pytest.mark.parametrize(("held_out", "is_checked"), [(["held_out"], False), (["tuning"], True)])
def test_a_lender_with_another_split_of_the_same_extract_is_checked_for_overlap(tmp_path, held_out, is_checked):
    lender = {"source": "meds", "path": "x", "held_out": ["held_out"]}
    study = load_study(write_study(tmp_path, {"a": lender, "b": lender | {"model": "a", "held_out": held_out}}))
    assert delphi_sources(study, "b", "none")[0].may_overlap == is_checked
