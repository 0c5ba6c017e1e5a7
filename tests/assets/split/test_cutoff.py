import random
from datetime import date, timedelta

import pytest
from studies import build, content_hashes, events_study, manifest, random_population, table

from lifecourse.assets.errors import InputError

CUTOFF = date(2016, 6, 30)


def test_nothing_after_the_cutoff_reaches_its_sequences_or_weights(tmp_path):
    people, events = random_population(300)
    draw = random.Random(1)

    def later():
        return CUTOFF + timedelta(draw.randrange(1, 2000))

    alive = {p["person_id"] for p in people if not p["death_date"] or p["death_date"] > CUTOFF}
    other_people = [
        {**p, "death_date": draw.choice([later(), None]), "exit_date": draw.choice([later(), None])}
        if p["person_id"] in alive
        else p
        for p in people
    ]
    other_people += [
        {**people[0], "person_id": f"new{n}", "entry_date": later(), "death_date": None} for n in range(30)
    ]
    other_events = [event for event in events if event["date"] <= CUTOFF]
    for person_id in [*sorted(alive), "new0"]:
        other_events.append({"person_id": person_id, "code": draw.choice(["A00", "I10", "Q21"]), "date": later()})
        # A contact that was open at the cut-off.
        other_events.append({"person_id": person_id, "code": "B20", "date": date(2016, 1, 1), "known_date": later()})
    draw.shuffle(other_people)
    draw.shuffle(other_events)

    hashes = []
    for name, extract, end, threads in (("a", (people, events), 2022, 1), ("b", (other_people, other_events), 2024, 2)):
        cohort = {"cutoffs": [CUTOFF], "follow_up_end": date(end, 12, 31)}
        build(events_study(tmp_path / name, *extract, cohort, delphi={"steps": 10}, run={"threads": threads}), "model")
        hashes.append(content_hashes(tmp_path / name / "out"))
    for name in ("sequences", "follow_up", "delphi"):
        assert hashes[0][f"c/{name}/cutoff={CUTOFF}"] == hashes[1][f"c/{name}/cutoff={CUTOFF}"], name
    assert hashes[0][f"c/labels/cutoff={CUTOFF}"] != hashes[1][f"c/labels/cutoff={CUTOFF}"]
    first, second = (path.read_bytes() for path in tmp_path.glob("*/out/c/delphi/*/*.safetensors"))
    assert first == second


def test_a_window_past_follow_up_is_left_out_with_a_note(tmp_path):
    cohort = {"cutoffs": [date(2020, 12, 31)]}
    study = events_study(tmp_path, *random_population(50), cohort, evaluation={"horizon_years": [1, 2]})
    build(study, "split")
    assert set(table(study, "windows")["horizon_years"]) == {1}
    (note,) = manifest(study, "c/windows/cutoff=2020-12-31")["notes"]
    assert "2-year" in note and "closes on 2023-12-31, past the end of follow-up on 2022-12-31" in note


def test_a_cutoff_before_anybody_entered_is_refused(tmp_path):
    with pytest.raises(InputError, match="Nobody had entered"):
        build(events_study(tmp_path, *random_population(20), {"cutoffs": [date(1930, 1, 1)]}), "split")
