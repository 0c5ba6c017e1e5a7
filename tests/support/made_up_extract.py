"""An `events` cohort with constant rates, deaths and emigration, for tests of the evaluation and the report."""

from datetime import date, timedelta

import numpy as np

START, CUTOFF, END = date(1995, 1, 1), date(2016, 12, 31), date(2022, 12, 31)
RATE_PER_YEAR = {"C509": 0.006, "E119": 0.012, "I10": 0.02, "I210": 0.004, "I219": 0.004, "J45": 0.008}
DEATH_RATE_PER_YEAR, LEAVING_RATE_PER_YEAR = 0.02, 0.015


def made_up_cohort(n, seed=0):
    """People, and their events, as lists of dicts."""
    rng = np.random.default_rng(seed)
    people, events = [], []

    def onset(rate):
        return START + timedelta(1 + int(rng.exponential(365.25 / rate)) % 1_000_000)

    for i in range(n):
        person_id, death = f"person{70_000 + i}", onset(DEATH_RATE_PER_YEAR)
        exit_date = min(death, onset(LEAVING_RATE_PER_YEAR), END)
        people.append(
            {
                "person_id": person_id,
                "sex": ("female", "male")[i % 2],
                "birth_date": date(1940, 1, 1) + timedelta(int(rng.integers(10_000))),
                "records_start_date": START,
                "entry_date": START,
                "exit_date": exit_date,
                "death_date": death if death == exit_date else None,
            }
        )
        onsets = {code: onset(rate) for code, rate in RATE_PER_YEAR.items()}
        events += [{"person_id": person_id, "code": code, "date": d} for code, d in onsets.items() if d <= exit_date]
    return people, events
