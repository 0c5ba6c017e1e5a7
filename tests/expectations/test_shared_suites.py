"""Every table of a study, with a fault planted in it after its step has written it."""

import shutil
from dataclasses import replace
from datetime import date

import pytest
from studies import build, content_hashes, events_study, random_population

from lifecourse.assets.engine.publish import bring_up_to_date
from lifecourse.assets.errors import InputError, RefusedError
from lifecourse.assets.plan import Plan
from lifecourse.assets.study import load_study
from lifecourse.expectations.gate import failures
from lifecourse.expectations.suite import Measure


def changed(change):
    return f"SELECT * REPLACE ({change}) FROM good"


DOUBLED, STRANGER = "FROM good UNION ALL FROM good", changed("person_id || 'x' AS person_id")
FAULTS = [
    ("raw_people", changed("entry_date::VARCHAR AS entry_date"), "of another type (entry_date)"),
    ("raw_diagnoses", "FROM good LIMIT 0", "no rows"),
    ("people", DOUBLED, "repeats of the key"),
    ("people", changed("'other' AS sex"), "unknown sex"),
    ("people", changed("birth_date - 1 AS exit_date"), "exit before entry"),
    ("diagnoses", STRANGER, "not in people"),
    ("diagnoses", changed("'4019' AS code"), "invalid codes"),
    ("diagnoses", changed("date - 1 AS known_date"), "known before their date"),
    ("first_occurrences", changed("code || '9' AS code"), "invalid codes"),
    ("first_occurrences", changed("NULL::DATE AS date"), "missing date"),
    ("coverage", changed("-1 - n_records AS n_records"), "negative amounts"),
    ("centres", STRANGER, "not in people"),
    ("attrition", changed("count + 1 AS count"), "do not add up"),
    ("quality_profile", changed("out_of + 1 AS count"), "above their total"),
    ("splits", changed("true AS tuning"), "tuning on validation"),
    ("follow_up", changed("exit_age_days + 1 AS cancer_end_age_days"), "end after exit"),
    ("sequences", changed("age_days + 5000 AS age_days"), "after exit or the cut-off"),
    ("at_risk", changed("from_age_days AS to_age_days"), "empty stretches"),
    ("cutoff_attrition", changed("n_in + 1 AS n_in"), "do not add up"),
    ("windows", changed("window_days + 1 AS death_days"), "outside the window"),
    ("labels", changed("'control' AS label"), "unknown label"),
    ("training_curve", DOUBLED, "repeats of the key"),
    ("age_sex_rates", DOUBLED, "repeats of the key"),
    ("auc", changed("auc + 1 AS auc"), ""),
    ("longitudinal", DOUBLED, "repeats of the key"),
]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    people, events = random_population(300)
    people = [{**person, "centre": "north"} for person in people]
    study = events_study(
        tmp_path_factory.mktemp("built"), people, events, {"cutoffs": [date(2018, 1, 1)]}, delphi={"steps": 3}
    )
    build(study, "evaluation")
    return study.parent


@pytest.mark.parametrize(("table", "fault", "rule"), FAULTS, ids=[f"{table}: {rule}" for table, _, rule in FAULTS])
def test_the_fault_is_refused_and_no_later_step_can_read_it(built, tmp_path, table, fault, rule):
    plan = Plan(load_study(shutil.copytree(built, tmp_path / "study")))
    (key,) = (key for key in plan.step_of if key.table == table)
    step = plan.step_of[key]

    def build_with_fault(build):
        write = build.write

        def write_fault(name, rows):
            write(name, rows)
            if name == table:
                build.db.execute(f"CREATE TABLE good AS FROM {table}")
                write(name, fault)

        build.write = write_fault
        step.build(build)

    faulty = replace(step, build=build_with_fault, settings={"faulty": True})
    step_of = plan.step_of | dict.fromkeys(step.keys, faulty)
    before = content_hashes(plan.store.root)
    with pytest.raises(RefusedError) as refusal:
        bring_up_to_date(plan.study, faulty, step_of)
    assert any(rule in measure.name for measure in refusal.value.failures[table])
    followers = [follower for follower in plan.steps if key in follower.inputs]
    assert followers
    for follower in followers:
        with pytest.raises(InputError, match="cannot be built from"):
            bring_up_to_date(plan.study, follower, step_of)
    assert content_hashes(plan.store.root) == before


def test_the_gate_passes_a_count_at_its_limit_and_fails_one_past_it():
    at, past, negative = Measure("at", 3, 3), Measure("past", 4, 3), Measure("negative", -1)
    assert failures({"good": [at], "bad": [at, past, negative]}) == {"bad": [past, negative]}
