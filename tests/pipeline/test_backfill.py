import subprocess
from datetime import date

import dagster as dg
import pytest
from commands import LIFECOURSE, fail, history, succeed
from studies import MAIN_RESULTS_ONLY, build, events_study, random_population, table, write_study

from lifecourse.commands.backfill import chosen_cutoffs

PEOPLE, EVENTS = random_population(50)


def cutoffs(study, name):
    return sorted(path.name.removeprefix("cutoff=") for path in (study.parent / "out" / "c" / name).glob("cutoff=*"))


def test_a_range_keeps_to_the_end_of_the_month():
    assert chosen_cutoffs(["1 March 2019"], "2020-01-31", "2020-04-29", 1) == [
        "2019-03-01",
        "2020-01-31",
        "2020-02-29",
        "2020-03-31",
    ]


def test_a_killed_backfill_goes_on_and_later_runs_keep_it_fresh(tmp_path):
    cohort, sections = {"cutoffs": [date(2019, 1, 1)]}, {"delphi": {"steps": 3}, **MAIN_RESULTS_ONLY}
    study = events_study(tmp_path, PEOPLE, EVENTS, cohort, **sections)
    arguments = ["backfill", study, "--cohort", "c", "--from", "2014-01-01", "--to", "2016-01-01", "--until", "split"]
    with subprocess.Popen([*LIFECOURSE, *arguments], stderr=subprocess.PIPE, text=True) as killed:
        next(line for line in killed.stderr if "2015-01-01" in line)
        killed.kill()
    said = succeed(*arguments)
    assert "raw_people" not in said and "2014-01-01" not in said and "labels at 2016-01-01" in said
    assert "the report is not up to date. `lifecourse run`" in said
    assert cutoffs(study, "labels") == ["2014-01-01", "2015-01-01", "2016-01-01"]
    with history(tmp_path / "out") as instance:
        assert instance.get_materialized_partitions(dg.AssetKey(["c", "labels"])) == set(cutoffs(study, "labels"))
        assert sorted(run.status.name for run in instance.get_runs()) == ["FAILURE", *["SUCCESS"] * 4]

    events_study(tmp_path, PEOPLE, [*EVENTS, {**EVENTS[0], "code": "N18", "date": "2000-01-01"}], cohort, **sections)
    build(study)
    assert table(study, "sequences").filter(token="N18").height == 4
    assert cutoffs(study, "delphi") == ["2019-01-01"]

    assert "Take it out of cutoffs" in fail("backfill", study, "--cohort", "c", "--cutoff", "2019-01-01", "--remove")
    succeed("backfill", study, "--cohort", "c", "--cutoff", "2014-01-01", "--cutoff", "2015-01-01", "--remove")
    said = succeed("backfill", study, "--cohort", "c", "--cutoff", "2022-01-01")
    assert "closes on 2024-01-01, past the end of follow-up on 2022-12-31" in said
    assert "not up to date" not in said
    assert cutoffs(study, "splits") == ["2016-01-01", "2019-01-01", "2022-01-01"]
    with history(tmp_path / "out") as instance:
        assert not {"2014-01-01", "2015-01-01"} & set(instance.get_dynamic_partitions("c_cutoffs"))
    assert "2022-01-01" in (tmp_path / "out" / "report" / "index.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--cohort", "x", "--cutoff", "2018-01-01"), 'no cohort "x". Choose from c, m'),
        (("--cohort", "m", "--cutoff", "2018-01-01"), "not calendar dates"),
        (("--cohort", "c", "--cutoff", "01/02/2018"), "day or the month first"),
        (("--cohort", "c", "--from", "2018-01-01"), "both --from"),
        (("--cohort", "c", "--from", "2018-01-01", "--to", "2017-01-01"), "Swap them"),
        (("--cohort", "c", "--from", "1900-01-01", "--to", "2020-01-01", "--every-months", "1"), "limit is 600"),
    ],
)
def test_a_wrong_argument_is_named(tmp_path, arguments, message):
    study = write_study(tmp_path, {"c": {"source": "events", "path": "e"}, "m": {"source": "mimic", "path": "m"}})
    assert message in fail("backfill", study, *arguments)


def test_cutoffs_that_a_backfill_leaves_on_the_old_extract_are_told(tmp_path):
    cohort = {"cutoffs": [date(2019, 1, 1)]}
    build(events_study(tmp_path, PEOPLE, EVENTS, cohort), "split")
    study = events_study(tmp_path, PEOPLE, [*EVENTS, {**EVENTS[0], "code": "N18"}], cohort)
    said = succeed("backfill", study, "--cohort", "c", "--cutoff", "2016-01-01", "--until", "split")
    assert "9 other tables are stale" in said
