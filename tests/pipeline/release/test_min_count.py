"""What a bundle says of people follows `min_count`, and the effects on a named outcome are released."""

import json
from datetime import date

import numpy as np
import polars as pl
import pytest
from studies import DELPHI_ALONE, build, events_study, random_population, table

from lifecourse.assets.engine.database import connect
from lifecourse.assets.plan import Plan
from lifecourse.assets.study import load_study
from lifecourse.release.allowed import SHEETS
from lifecourse.release.bundles import write_bundles
from lifecourse.release.rules import Rounding, protect
from lifecourse.release.supporting_counts import with_supporting_counts

MARKER = "measurement:local:marker"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Of 290 people, 20 have A01 and A02 on one day and 60 on two. 80 have B01 and B02 on one day."""
    people, events = random_population(290)
    values = np.random.default_rng(0).normal(50, 10, len(people))
    for number, person in enumerate(people):
        own = {"person_id": person["person_id"], "date": date(2009, 1, 1), "kind": "diagnosis", "is_main": 1}
        events.append(own | {"kind": "measurement", "code": "marker", "value": values[number]})
        if number < 80:
            later = {"date": date(2009, 1, 1 + (number >= 20))}
            events += [own | {"code": code} for code in ("A01", "B01", "B02")] + [own | later | {"code": "A02"}]
    sections = DELPHI_ALONE | {"delphi": {"steps": 1, "sizes": [{"layers": 1, "width": 8}]}}
    outcomes = {"main": {"codes": "B01", "main_only": True}}
    study = events_study(tmp_path_factory.mktemp("bundle"), people, events, outcomes=outcomes, **sections)
    build(study, select=["delphi"])
    return study


@pytest.mark.parametrize(("min_count", "fewest", "tied"), [(5, 8, {"A02", "B02"}), (20, 30, {"B02"})])
def test_quantiles_and_shares_rest_on_as_many_people_as_a_count_that_is_shown(study, tmp_path, min_count, fewest, tied):
    plan = Plan(load_study(study))
    with connect(tmp_path / "spill", 1, 1) as db:
        write_bundles(plan, plan.select(None, ["delphi"]), db, Rounding(min_count), tmp_path)
    description = json.loads(next(tmp_path.rglob("model.json")).read_bytes())
    train = table(study, "splits").filter(split="train")
    values = table(study, "measurements").join(train, "person_id")["value"]
    knots, _ = description["records"]["scales"][MARKER]
    between = np.histogram(values, [-np.inf, *knots, np.inf])[0]
    assert len(knots) > 3 and between.min() >= fewest
    shares = description["provenance"]["same_day"]
    assert {second for second in ("A02", "B02") if f"{second[0]}01" in shares.get(second, {})} == tied


def test_the_effects_on_a_named_outcome_are_released_and_those_on_a_rare_one_are_not(study, tmp_path):
    effects = pl.DataFrame({"outcome": ["outcome:main", "B01", "Q90"]}).with_columns(
        **{name: pl.lit(text) for name, text in (("cohort", "c"), ("cutoff", "none"), ("token", MARKER))},
        contrast=pl.lit("recorded"),
        years_ahead=0,
        n_people=290,
        rate_ratio=2.0,
    )
    with connect(tmp_path / "spill", 1, 1) as db:
        (rows,) = with_supporting_counts({"record_effects": effects}, load_study(study), db).values()
    assert set(protect(rows, SHEETS["record_effects"], Rounding(5))["outcome"]) == {"outcome:main", "B01"}
