from datetime import date

import numpy as np
import pytest
from small_files import study_of
from studies import build, dropped, table, write_study

from lifecourse.assets.errors import InputError

LABELS = "Padding\nNo event\nFemale\nMale\nBMI_high\nA02 (other, infections)\nI10 Essential hypertension\nDeath\n"
TRAIN = [(1, 0, 1), (1, 9000, 4), (1, 15000, 3), (1, 16000, 0), (2, 0, 2), (2, 12000, 5), (2, 20000, 6)]


def bin_study(folder, changes=(), **settings):
    train, val = (np.array(rows, "<u4").tobytes() for rows in (TRAIN, [(3, 0, 1), (3, 9000, 5)]))
    files = {"train.bin": train, "val.bin": val, "labels.csv": LABELS} | dict(changes)
    return study_of(folder, files, "delphi-bin", **settings)


def test_the_public_cohort_equals_a_plain_reading(shared_data, tmp_path):
    folder = shared_data / "delphi-demo"
    study = write_study(tmp_path, {"c": {"source": "delphi-bin", "path": folder}})
    build(study, "extract")
    labels = (folder / "labels.csv").read_text().replace('"', "").splitlines()
    train, val = (np.fromfile(folder / name, "<u4").reshape(-1, 3) for name in ("train.bin", "val.bin"))
    rows = [(str(person), age, labels[token + 1]) for person, age, token in np.vstack([train, val]).tolist()]
    kept = {person for person, _, label in rows if label in ("Female", "Male")} - {"427985"}
    first = {}
    for person, age, label in sorted(rows, key=lambda row: row[1]):
        if person in kept and (label[1].isdigit() or label.startswith("CXX")) and age <= 80 * 365.25:
            first.setdefault((person, label[:3]), age)

    people = table(study, "people")
    assert set(people["person_id"]) == kept
    assert set(people.filter(given_split="validation")["person_id"]) == kept & set(map(str, val[:, 0]))
    assert dropped(study, "raw_people") == {"in both train.bin and val.bin": 1}
    assert dropped(study, "people") == {"no sex": len({row[0] for row in rows}) - len(kept) - 1}
    found = table(study, "first_occurrences").select("person_id", "code", "age_days").rows()
    assert {(person, code): age for person, code, age in found} == first


@pytest.mark.parametrize(
    ("labels", "settings", "exit_days"),
    [
        (LABELS, {}, [16000, 20000, 9000]),
        (
            "\ufeffindex;name\r\n"
            + "".join(f'{n};"{label.upper()}"\r\n' for n, label in enumerate(LABELS.splitlines())),
            {"end_age_years": 60},
            [21915, 20000, 21915],
        ),
    ],
    ids=["plain", "a table of labels"],
)
def test_tokens_and_the_end_of_follow_up(tmp_path, labels, settings, exit_days):
    build(study := bin_study(tmp_path, {"labels.csv": labels}, **settings), select=["first_occurrences"])
    people = table(study, "people").sort("person_id")
    assert [(day - date(1900, 1, 1)).days for day in people["exit_date"]] == exit_days
    assert people.select("sex", "bmi").rows() == [("female", "high"), ("male", None), ("female", None)]
    found = table(study, "first_occurrences").sort("person_id").select("code", "age_days").rows()
    assert found == [("A02", 9000), ("I10", 12000), ("I10", 9000)]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"val.bin": b"\1" * 13}, "val.bin: it is empty or cut off"),
        ({"val.bin": np.array([(3, 0, 7)], "<u4").tobytes()}, "past the end of labels.csv"),
        ({"labels.csv": LABELS.replace("Death", "Dead")}, "no line is `Death`"),
        ({"labels.csv": LABELS.replace("Padding\n", "")}, "no line is `Padding`"),
    ],
)
def test_files_that_do_not_fit_are_refused(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        build(bin_study(tmp_path, changes), select=["people"])
