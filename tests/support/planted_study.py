"""A made-up cohort with rare diseases, thin subgroups and near-universal ones planted in it, at two cut-offs."""

import hashlib
import random
from datetime import date, timedelta

from studies import events_study

CUTOFFS = ("2016-01-01", "2019-01-01")
COMMON = ("I10", "E11", "J45", "I21")
RARE = {"A20": 1, "A21": 2, "A22": 3, "A23": 4}  # so many people in all
RARE_IN_WINDOW = "B50"  # 3 people in each window, and 40 before
MOSTLY_WOMEN = "M81"  # 120 validation women and 3 men
MOSTLY_VALIDATION = "K50"  # in the later window, 30 validation people and 2 others
SLOWLY_GROWING = "L40"  # 60 validation people by the first cut-off, and 2 more by the second
NEARLY_EVERYBODY = "K02"  # all but 3 get it in the later window
ALL_BUT_TWO = "H52"  # all but 2 validation people get it on turning 50, so hardly anyone is a control
NO_SEX = 2
FORMULA = '=HYPERLINK("x") <b>heart</b>'


def is_validation(person_id):
    return int(hashlib.md5(f"0:{person_id}".encode()).hexdigest()[:8], 16) / 2**32 < 0.5


def planted_study(folder, n_people=900):
    draw, people, events = random.Random(0), [], []
    for number in range(n_people):
        birth = date(1950, 1, 1) + timedelta(draw.randrange(1500))
        people.append(
            {"person_id": str(7_100_000 + number), "sex": ("female", "male")[number % 2], "birth_date": birth}
        )

    def give(code, chosen, first_year, years=1):
        for person in chosen:
            day = date(first_year, 1, 10) + timedelta(draw.randrange(365 * years - 20))
            events.append({"person_id": person["person_id"], "code": code, "date": day, "source": "hospital"})

    validation = [person for person in people if is_validation(person["person_id"])]
    train = [person for person in people if not is_validation(person["person_id"])]
    women, men = ([person for person in validation if person["sex"] == sex] for sex in ("female", "male"))
    give("R51", people, 2006)  # so that later events have an earlier token within the study's ages
    for code in COMMON:
        give(code, draw.sample(people, n_people * 3 // 4), 2008, 14)
    for code, n in RARE.items():
        give(code, [train[n], *validation[: n - 1]], 2012)
    give(RARE_IN_WINDOW, people[:40], 2010)
    give(RARE_IN_WINDOW, validation[100:103], 2017)
    give(RARE_IN_WINDOW, validation[103:106], 2020)
    give(MOSTLY_WOMEN, [*women[:120], *men[:3], *train[:50]], 2012)
    give(MOSTLY_VALIDATION, train[200:220], 2010)
    give(MOSTLY_VALIDATION, [*validation[200:230], *train[:2]], 2020)
    give(SLOWLY_GROWING, [*validation[:60], *train[:50]], 2012)
    give(SLOWLY_GROWING, validation[60:62], 2018)
    give(NEARLY_EVERYBODY, train[:10], 2010)
    give(NEARLY_EVERYBODY, [*train[10:], *validation[3:]], 2020)
    for person in (*train[:200], *women[1:], *men[1:]):
        day = person["birth_date"] + timedelta(round(50 * 365.25) + 3)
        events.append({"person_id": person["person_id"], "code": ALL_BUT_TWO, "date": day, "source": "hospital"})
    people += [{"person_id": str(7_200_000 + number), "birth_date": date(1950, 1, 1)} for number in range(NO_SEX)]
    settings = {
        "outcomes": {f"'{FORMULA}'": ["I21"]},
        "quality": {"min_recording_share": 0},  # the years between the planted ones are empty
        "split": {"validation_share": 0.5},
        "delphi": {"steps": 5},
        "evaluation": {"gap_months": [0, 12], "min_band_cases": 1, "min_subgroup_band_cases": 2},
        "explain": {"people": 150},
        "generate": {"people": 300},
        "comparators": {"learned": []},
    }
    cutoffs = [date.fromisoformat(day) for day in CUTOFFS]
    return events_study(folder, people, events, {"cutoffs": cutoffs, "assume_no": ["unseen_deaths"]}, **settings)
