"""Registers that start late, stop early or lose a part, and honest ones that look a little like them."""

import re
from datetime import date, timedelta

import polars as pl
import pytest
from studies import build, dropped, events_study, manifest, random_population, table
from worlds import Population, World, world_study

from lifecourse.assets.errors import InputError
from lifecourse.assets.extract import coverage


def refusal(study):
    with pytest.raises(InputError) as error:
        build(study, select=["people"])
    assert "71000" not in str(error.value).replace(str(study.parent), "")
    return str(error.value)


def paste_the_remedy(study):
    """Returns the lines that the refusal printed, once the study passes with them."""
    lines = re.findall(r"^    (\w+ = .*)$", refusal(study), re.MULTILINE)
    kept = [old for old in study.read_text().splitlines() if old.split()[0] not in {new.split()[0] for new in lines}]
    study.write_text("\n".join([*kept, *lines, ""]))
    build(study, select=["people"])
    return lines


@pytest.mark.parametrize(
    ("world", "line"),
    [
        (World(register_opens=date(2005, 1, 1), backdated_share=0.02), "records_start = 2005-01-01"),
        (World(stops_early="diagnoses"), "follow_up_end = 2021-06-30"),
        (World(people=12_000, stops_early="cancers"), "register_ends = { cancer = 2021-06-30 }"),
    ],
    ids=["opens late", "diagnoses stop", "cancers stop"],
)
def test_follow_up_that_was_not_recorded_is_refused_with_the_line_that_mends_it(tmp_path, world, line):
    assert paste_the_remedy(world_study(tmp_path, Population(world))) == [line]


def test_a_missing_year_becomes_an_absence_of_everybody_and_its_records_stay_as_history(tmp_path):
    population, is_lost = Population(World()), (pl.col("date").dt.year() == 2010) & ~pl.col("code").str.starts_with("C")
    population.events = population.events.filter(~is_lost)
    study = world_study(tmp_path, population)
    assert paste_the_remedy(study) == ["records_gaps = [[2010-01-01, 2010-12-31]]"]
    people, gap = table(study, "people"), {"leave_date": date(2009, 12, 31), "return_date": date(2010, 12, 31)}
    assert people.filter(pl.col("exit_date").dt.year() > 2010)["absences"].to_list()[:50] == [[gap]] * 50
    assert set(
        people.filter(death_date=pl.col("death_date").clip(date(2010, 1, 1), date(2010, 12, 30)))["exit_date"]
    ) == {gap["leave_date"]}
    assert table(study, "diagnoses").filter(pl.col("date").dt.year() == 2010).height > 50
    assert not table(study, "coverage").filter(pl.col("month").str.starts_with("2010")).height


def test_drift_and_gp_records_that_end_are_shown_and_not_refused(tmp_path):
    population = Population(World(gp_share=0.45, drift=0.05, recruited=(2006, 2010)))
    build(study := world_study(tmp_path, population), select=["people"])
    rows = table(study, "coverage").filter(register="hospital")
    by_gp = rows.filter(source="gp").group_by(ended=pl.col("month") > "2017-08").agg(pl.col("relative_rate").mean())
    assert dict(by_gp.rows()) == {False: pytest.approx(1, abs=0.25), True: 0}

    month = rows.filter(source="all", month="2009-03").row(0, named=True)
    events = population.events.join(population.people, on="person_id")
    is_counted = (pl.col("date") > pl.col("entry_date")) & ~pl.col("code").str.starts_with("C")
    assert month["n_records"] == events.filter(is_counted, pl.col("date").dt.strftime("%Y-%m") == "2009-03").height
    days = sum(
        entry < day <= (death or day)
        for entry, death in population.people.select("entry_date", "death_date").rows()
        for day in (date(2009, 3, number) for number in range(1, 32))
    )
    assert month["person_years"] == pytest.approx(days / 365.25)


def test_a_large_extract_is_judged_on_a_share_of_its_people(tmp_path, monkeypatch):
    population = Population(World(stops_early="diagnoses"))
    monkeypatch.setattr(coverage, "_MOST_DIAGNOSES", population.events.height // 2 + 1)
    study = world_study(tmp_path, population)
    assert paste_the_remedy(study) == ["follow_up_end = 2021-06-30"]
    counted = table(study, "coverage").filter(pl.col("register") != "death", source="all")["n_records"].sum()
    assert counted / population.events.height == pytest.approx(0.5, abs=0.05)


def test_a_cohort_is_refused_from_300_people_and_a_smaller_one_gets_a_caution_with_the_same_line(tmp_path):
    late, quality = {"follow_up_end": date(2025, 6, 30)}, {"min_recording_share": 0.15}
    study = events_study(tmp_path / "small", *random_population(299), late)
    build(study, select=["people"])
    assert "follow_up_end = 2022-12-31" in " ".join(manifest(study, "c/coverage")["notes"])
    assert "follow_up_end = 2022-12-31" in refusal(
        events_study(tmp_path, *random_population(300), late, quality=quality)
    )


def test_where_deaths_stop_early_all_follow_up_ends_since_nobody_is_known_to_be_alive(tmp_path):
    population, death = Population(World(death_rate=0.02)), pl.col("death_date")
    population.people = population.people.with_columns(pl.when(death.dt.year() < 2020).then(death))
    assert paste_the_remedy(world_study(tmp_path, population)) == ["follow_up_end = 2019-12-31"]


@pytest.mark.parametrize("order", [pl.col("person_id"), pl.col("person_id").cast(int)], ids=["as text", "as numbers"])
def test_a_file_that_is_sorted_by_person_and_cut_at_a_line_end_is_refused(tmp_path, order):
    population = Population(World(people=1500))
    short_ids = (pl.col("person_id").cast(int) - 7_100_000).cast(str)
    population.people, events = (rows.with_columns(short_ids) for rows in (population.people, population.events))
    population.events = events.sort(order).head(events.height * 9 // 10)
    assert "cut short" in refusal(world_study(tmp_path, population))


def test_newborns_with_the_last_ids_and_no_record_are_no_cut_file(tmp_path):
    population = Population(World(people=1500))
    newborns = {"person_id": [str(7_200_000 + n) for n in range(500)], "sex": "male", "birth_date": date(2022, 6, 1)}
    population.people = pl.concat([population.people, pl.DataFrame(newborns)], how="diagonal")
    build(study := world_study(tmp_path, population), select=["people"])
    assert table(study, "people").height == population.people.height


def test_a_death_soon_after_exit_counts_and_many_later_ones_are_refused(tmp_path):
    population = Population(World(people=1500, struck_off=True))
    n_deaths = population.people["death_date"].count()
    build(study := world_study(tmp_path / "soon", population), select=["sequences"])
    assert table(study, "sequences").filter(token="death").height == n_deaths > 200

    earlier = pl.coalesce(pl.col("death_date") - timedelta(200), "exit_date").clip("birth_date")
    population.people = population.people.with_columns(exit_date=earlier)
    assert "death_after_exit_days" in refusal(world_study(tmp_path / "late", population))
    build(study := world_study(tmp_path / "late", population, {"death_after_exit_days": 200}), select=["people"])
    assert table(study, "people").filter(exit_date=pl.col("death_date")).height == n_deaths


def test_people_who_move_away_may_die_later(tmp_path):
    population = Population(World(people=1500))
    moves = pl.when(pl.int_range(pl.len()) % 2 == 0).then(pl.col("birth_date").dt.offset_by("45y"))
    population.people = population.people.with_columns(exit_date=moves)
    build(study := world_study(tmp_path, population), select=["people"])
    people = table(study, "people")
    assert people.filter(pl.col("death_date") > pl.col("exit_date")).height > people["death_date"].count() / 3


def test_the_settings_cut_each_persons_follow_up(tmp_path):
    people = [
        ["person_id", "sex", "birth_date", "entry_date", "records_start_date", "death_date"],
        ["old", "F", "1950-01-01", "1990-01-01", "", ""],
        ["dead-before", "F", "1950-01-01", "", "", "2004-01-01"],
        ["records-later", "F", "1950-01-01", "2006-01-01", "2012-01-01", ""],
    ]
    gaps = [[date(2008, 1, 1), date(2008, 6, 30)], [date(2008, 7, 1), date(2008, 9, 30)], [date(2008, 8, 1)] * 2]
    cohort = {"records_start": date(2005, 1, 1), "records_gaps": gaps, "register_ends": {"cancer": date(2020, 1, 1)}}
    study = events_study(tmp_path, people, [{"person_id": "old", "code": "I10", "date": "2000-01-01"}], cohort)
    build(study, select=["attrition"])
    gap = {"leave_date": date(2007, 12, 31), "return_date": date(2008, 9, 30)}
    columns = ("records_start_date", "entry_date", "cancer_end_date", "absences")
    assert table(study, "people").sort("person_id").select(columns).rows() == [
        (date(2005, 1, 1), date(2005, 1, 1), date(2020, 1, 1), [gap]),
        (date(2012, 1, 1), date(2012, 1, 1), date(2020, 1, 1), None),
    ]
    assert dropped(study, "people") == {"followed only while nothing was recorded": 1}


def test_the_time_between_a_persons_registrations_is_an_absence(tmp_path):
    people = [
        ["person_id", "sex", "birth_date", "records_start_date", "exit_date", "death_date"],
        ["returns", "F", "1950-01-01", "2015-01-01", "", "2020-01-01"],
        ["returns", "F", "1950-01-01", "2000-01-01", "2004-12-31", ""],
        ["returns", "F", "1950-01-01", "2005-01-01", "2010-01-01", ""],
        ["overlaps", "F", "1950-01-01", "2000-01-01", "2010-01-01", ""],
        ["overlaps", "F", "1950-01-01", "2005-01-01", "", ""],
    ]
    events = [{"person_id": "returns", "code": "I10", "date": "2016-01-01"}]
    build(study := events_study(tmp_path, people, events, quality={"max_unusable_share": 1}), select=["attrition"])
    gap = {"leave_date": date(2010, 1, 1), "return_date": date(2015, 1, 1)}
    assert table(study, "people").select("entry_date", "exit_date", "death_date", "absences").rows() == [
        (date(2000, 1, 1), date(2020, 1, 1), date(2020, 1, 1), [gap])
    ]
    assert dropped(study, "people") == {"a later registration of the same person": 2, "conflicting rows for one id": 2}
