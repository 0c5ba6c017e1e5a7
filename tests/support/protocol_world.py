"""People whose diseases come as protocols have to sort out: repeated, with subtypes, several to a stay, or at death."""

import random
from datetime import date, timedelta

START, END, YEAR = date(2000, 1, 1), date(2022, 12, 31), 365.25
OUTCOMES = {
    "fatty_liver": "K76.0",
    "diabetes": {"codes": "E11", "second_record_days": [30, 730]},
    "main_infarction": {"codes": "I21", "main_only": True},
    "mace": ["I21", "I25", "death"],
    "heart_death": {"death_from": "I00-I99"},
    "infarction_or_heart_death": {"codes": "I21", "death_from": "I00-I99"},
}


def protocol_world(n_people, seed=0):
    """Followed from 2000, at ages 40 to 60. An infarction mostly comes with I25, and doubles the rate of death."""
    draw, people, events = random.Random(seed), [], []

    def after(day, per_year):
        return day + timedelta(1 + min(draw.expovariate(per_year) * YEAR, 20_000))

    for number in range(n_people):
        infarction, liver, sugar, heart = (after(START, rate) for rate in (0.02, 0.03, 0.03, 0.005))
        death = after(START, 0.02)
        death = after(infarction, 0.04) if infarction < death else death
        cause = "I21" if draw.random() < (0.7 if infarction < death else 0.4) else "C34"
        own = [
            ("I21", infarction, draw.random() < 0.7),
            ("I25", min(heart, infarction) if draw.random() < 0.8 else heart, False),
            ("K76.0" if draw.random() < 0.5 else "K76.9", liver, True),
            ("K76.0", after(liver, 0.05), False),
            ("E11", sugar, False),
            *[("E11", sugar + timedelta(draw.randrange(30, 120)), False)] * (draw.random() < 0.6),
        ]
        rows = [(*row, "hospital") for row in own if row[1] < death] + [(cause, death, True, "death")]
        names = ("code", "date", "is_main", "source")
        events += [{"person_id": number, **dict(zip(names, row, strict=True))} for row in rows if row[1] <= END]
        people.append(
            {
                "person_id": number,
                "sex": ("female", "male")[number % 2],
                "birth_date": START - timedelta(draw.uniform(40, 60) * YEAR),
                "records_start_date": START,
                "death_date": death if death <= END else None,
            }
        )
    return people, events
