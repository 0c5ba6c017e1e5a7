"""A made-up register with three centres, in which diseases come back at later visits."""

import random
from datetime import date, timedelta

CENTRES = ("North", "South / 'East'", "West")
BLOCKS = {
    **{"I10": "I10-I15", "I219": "I20-I25", "I25": "I20-I25", "E119": "E10-E14", "C449": "C43-C44"},
    **{"F03": "F00-F09", "J45": "J40-J47", "K21": "K20-K31", "M17": "M15-M19", "G309": "G30-G32"},
}


def clinic_population(n_people, seed=0):
    draw, people, events = random.Random(seed), [], []
    for number in range(n_people):
        person = {"person_id": str(7_100_000 + number), "sex": "female", "centre": draw.choices(CENTRES, (5, 3, 1))[0]}
        person |= {"records_start_date": date(2010, 1, 1), "exit_date": date(2020, 12, 31)}
        people.append({**person, "birth_date": date(1940, 1, 1) + timedelta(draw.randrange(11_000))})
        own = draw.sample(sorted(BLOCKS), 2)
        for offset in draw.sample(range(4000), draw.randrange(1, 8)):
            codes = [code for code in BLOCKS if draw.random() < (0.7 if code in own else 0.05)] or own[:1]
            day = date(2010, 1, 1) + timedelta(offset)
            events += [{"person_id": person["person_id"], "code": code, "date": day} for code in codes]
    return people, events
