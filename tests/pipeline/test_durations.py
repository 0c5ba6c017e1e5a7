import gzip
from datetime import date

import pytest
from commands import succeed
from studies import DELPHI_ALONE, build, events_study, random_population, write_csv

from lifecourse.assets.files.sizes import FileSize
from lifecourse.assets.plan import Plan
from lifecourse.assets.study import load_study
from lifecourse.commands.durations import CohortSize, cohort_size, cpu_seconds

PEOPLE, EVENTS = random_population(50)
LARGE = CohortSize(500_000, 12_000_000, 1250, True, FileSize(12_500_000, 4e8))


def test_check_gives_a_time_for_each_part_that_the_study_has_and_names_the_device(tmp_path):
    said = succeed("check", events_study(tmp_path, PEOPLE, EVENTS, delphi={"device": "cpu"}, run={"threads": 1}))
    (line,) = (
        line for line in said.splitlines() if line.startswith("Rough time for c, on 1 core: reading under a min")
    )
    assert all(f"; {part} " in line for part in ("training Delphi", "evaluation", "explanations", "generated lives"))
    assert "BEHRT" not in line and 'Models: On the CPU, since device = "cpu".' in said


def test_the_size_is_judged_from_the_files_until_they_have_been_read(tmp_path):
    study = events_study(tmp_path, PEOPLE, EVENTS)
    build(study, select=["first_occurrences", "centres"])
    firsts = {(event["person_id"], event["code"][:3]) for event in EVENTS}
    assert cohort_size(load_study(study), "c")[:4] == (50, len(firsts), 10, False)

    people = [{**PEOPLE[0], "person_id": 10**6 + n, "centre": "north"} for n in range(40_000)]
    study = events_study(tmp_path / "larger", people, EVENTS)
    events = tmp_path / "larger" / "extract" / "events.csv"
    write_csv(events, EVENTS * 3)
    events.with_suffix(".csv.gz").write_bytes(gzip.compress(events.read_bytes()))
    events.unlink()
    size = cohort_size(load_study(study), "c")
    assert size.people == pytest.approx(40_000, rel=0.01) and size.has_centres
    assert size.files.rows - size.people == pytest.approx(3 * len(EVENTS))


def test_the_times_follow_the_settings(tmp_path):
    def seconds(cohort=None, **sections):
        study = load_study(events_study(tmp_path, PEOPLE, EVENTS, cohort, **sections))
        return cpu_seconds(study, Plan(study).steps, LARGE)

    usual, training = seconds(), "training Delphi"
    assert seconds({"cutoffs": [date(2017, 1, 1), date(2018, 1, 1)]})[training] == 2 * usual[training]
    assert seconds(delphi={"seeds": [0, 1, 2]})[training] == pytest.approx(3 * usual[training])
    lives, as_train = "generated lives", {"people": 400_000}
    with_student = seconds(generate=as_train)[lives]
    assert seconds(generate={**as_train, "retrain": False})[lives] < with_student - usual[training] / 2
    assert seconds(generate={"retrain": False})[lives] < usual[lives] < with_student / 2
    assert seconds(behrt={"cpu_hours": 2})["BEHRT"] == 2 * usual["BEHRT"]
    alone = seconds(**DELPHI_ALONE)
    assert list(alone) == ["reading", training, "evaluation"] and alone[training] < usual[training] / 10
