from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pytest
from studies import build, content_hashes, events_study, manifest, random_population, table, write_study
from worlds import Population, World, world_study

from lifecourse.assets.errors import InputError

BUNDLE = Path(__file__).parents[2] / "formats/1/out/c/delphi/cutoff=2019-01-01"
CUTOFF = date(2012, 12, 31)
COHORT = {"cutoffs": [CUTOFF]}


def cases(study):
    diseases = table(study, "sequences").filter(pl.col("token").str.contains(r"^[^C]\d\d$"))
    spans = table(study, "at_risk").filter(register="hospital")
    is_within = pl.col("age_days").is_between("from_age_days", "to_age_days", closed="right")
    return diseases.join(spans, on="person_id").filter(is_within)


def lengths(study):
    return set(
        table(study, "follow_up").select(pl.col("washout_end_age_days") - pl.col("records_start_age_days")).to_series()
    )


@pytest.fixture(scope="module")
def piled_up(tmp_path_factory):
    population = Population(World(people=3000, pile_up_days=365))
    study = world_study(tmp_path_factory.mktemp("piled"), population, COHORT, evaluation={"longitudinal_gap_months": 0})
    build(study, select=["windows"])
    return population, study


def test_old_diseases_that_pile_up_are_history_and_no_cases(piled_up):
    _, study = piled_up
    assert lengths(study) == {365}
    assert "until 365 days" in manifest(study, f"c/follow_up/cutoff={CUTOFF}")["notes"][0]
    assert table(study, "sequences").filter(pl.col("token").str.len_chars() == 3).height > 2 * cases(study).height > 0


def test_nobody_in_a_washout_is_at_risk_of_a_disease_in_the_window(piled_up):
    population, study = piled_up
    windows = table(study, "windows").join(population.people, on="person_id").filter(pl.col("death_days") > 0)
    is_new = (CUTOFF - windows["records_start_date"]).dt.total_days() < 365
    assert is_new.sum() > 50
    assert ((windows["hospital_days"] == 0) == is_new).all() and ((windows["cancer_days"] == 0) == is_new).all()


def test_nothing_after_the_cutoff_changes_follow_up(tmp_path):
    population, hashes = Population(World(people=1500, pile_up_days=365)), []
    is_alive = pl.col("death_date").fill_null(date.max) > CUTOFF
    struck_off = is_alive & (pl.int_range(pl.len()) % 50 == 0) & (pl.col("records_start_date") < date(2012, 1, 1))
    population.people = population.people.with_columns(exit_date=pl.when(struck_off).then(CUTOFF - timedelta(3)))
    for name in ("before", "after"):
        build(world_study(tmp_path / name, population, COHORT, quality={"min_recording_share": 0}), select=["at_risk"])
        hashes.append(content_hashes(tmp_path / name / "out")[f"c/follow_up/cutoff={CUTOFF}"])
        soon = pl.when(struck_off).then(CUTOFF + timedelta(3)).otherwise("death_date")
        population.people = population.people.with_columns(death_date=soon)
        population.events = population.events.with_columns(
            pl.col("date", "known_date").clip(None, CUTOFF + timedelta(1))
        )
    assert hashes[0] == hashes[1]


def test_there_is_none_without_a_pile_up_unless_the_study_says_so(tmp_path):
    population, cohort = Population(World(people=2000)), {**COHORT, "records_start": date(2005, 1, 1)}
    build(study := world_study(tmp_path, population, cohort), select=["follow_up"])
    assert lengths(study) == {0}
    assert "people" not in build(world_study(tmp_path, population, {**cohort, "washout_days": 100}), select=["at_risk"])
    assert lengths(study) == {100}


def test_it_starts_at_entry_where_nothing_is_recorded_before(tmp_path):
    population = Population(World(people=1500, pile_up_days=365))
    population.people = population.people.rename({"records_start_date": "entry_date"})
    build(study := world_study(tmp_path, population, COHORT), select=["follow_up"])
    follow_up = table(study, "follow_up")
    assert set(follow_up["washout_end_age_days"] - follow_up["entry_age_days"]) == {365}


def test_in_mimic_a_first_stay_and_one_after_an_absence_are_history(tmp_path, shared_data):
    study = write_study(tmp_path, {"c": {"source": "mimic", "path": shared_data / "mimic-iv-demo", "icd9": "map"}})
    build(study, select=["at_risk"])
    stays = pl.read_csv(shared_data / "mimic-iv-demo/hosp/admissions.csv.gz", try_parse_dates=True).sort("dischtime")
    stays = stays.select(
        person_id=pl.col("subject_id").cast(str),
        day=pl.col("dischtime").dt.date(),
        wait=(pl.col("admittime").dt.date() - pl.col("dischtime").dt.date().shift().over("subject_id")).dt.total_days(),
    )
    found = cases(study).join(table(study, "people"), on="person_id")
    days = found.select("person_id", day=pl.col("birth_date") + pl.duration(days="age_days")).unique()
    waits = days.join(stays, on=["person_id", "day"])["wait"]
    # An emergency visit is a contact too, so a few stays come later than a year after the one before.
    assert waits.null_count() == 0 and len(waits) > 100 and (waits > 365).sum() < (stays["wait"] > 365).sum() / 3


def test_a_cutoff_with_no_time_at_risk_is_refused_unless_the_model_is_borrowed(tmp_path):
    cohort = {**COHORT, "eligibility": {"on": CUTOFF}}
    with pytest.raises(InputError, match=r"no time at risk.*borrow a model"):
        build(events_study(tmp_path, *random_population(40), cohort), select=["follow_up"])
    study = events_study(tmp_path, *random_population(40), {**cohort, "model": BUNDLE})
    build(study, select=["age_sex_rates", "windows"])
    assert table(study, "at_risk").is_empty() and table(study, "windows")["hospital_days"].max() == 365
