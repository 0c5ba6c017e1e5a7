"""Small batches of histories, written out or drawn at random, for tests of the baseline and the metrics."""

from dataclasses import dataclass

import numpy as np

from lifecourse.models.histories import Histories

CODES = ("C50", "E11", "I10", "I21")


@dataclass
class Person:
    sex: str
    events: dict  # age in days by token
    records_start: int = 0
    entry: int = 0
    ends: tuple = (30_000, 30_000, 30_000)  # hospital, cancer, death

    def span(self, outcome):
        if outcome == "death":
            return self.entry, self.ends[2]
        return self.records_start, self.ends[outcome.startswith("C")]


def histories_of(people):
    rows = [[(person.sex, 0), *sorted(person.events.items(), key=lambda event: event[::-1])] for person in people]
    names = tuple(sorted({token for row in rows for token, _ in row}))
    return Histories.of(
        names=names,
        offsets=np.cumsum([0, *map(len, rows)]),
        token=np.array([names.index(token) for row in rows for token, _ in row], dtype=np.int32),
        age_days=np.array([age for row in rows for _, age in row], dtype=np.float32),
        records_start_age_days=np.array([person.records_start for person in people], dtype=np.float32),
        entry_age_days=np.array([person.entry for person in people], dtype=np.float32),
        end_age_days=np.array([person.ends for person in people], dtype=np.float32),
        draw_key=np.arange(len(people), dtype=np.uint64),
    )


def random_people(n, seed):
    """With late entry, registers that end apart, tokens outside them, and ties (ages are multiples of 50 days)."""
    rng = np.random.default_rng(seed)

    def age(low, high):
        return 50 * int(rng.integers(low // 50, high // 50 + 1))

    people = []
    for _ in range(n):
        entry = age(14_000, 22_000)
        exit_age = age(entry + 50, 30_000)
        events = {code: age(12_000, exit_age) for code in CODES if rng.random() < 0.45}
        if rng.random() < 0.4:
            events["death"] = exit_age
        ends = tuple(exit_age - age(0, 1500) * (rng.random() < 0.3) for _ in range(3))
        people.append(Person(str(rng.choice(["female", "male"])), events, age(10_000, entry), entry, ends))
    return people


def in_batches(histories, size):
    return [histories.take(np.arange(i, min(i + size, len(histories)))) for i in range(0, len(histories), size)]


def known_age(histories, token):
    """Each person's, or infinity."""
    ages, found = np.full(len(histories), np.inf), histories.indices_in([token]) == 0
    ages[histories.person[found]] = histories.known_age_days[found]
    return ages
