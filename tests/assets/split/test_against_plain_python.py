"""The SQL for first occurrences, splits, sequences and labels, held against the rules written out person by person."""

import hashlib
import random
from datetime import date, timedelta

import pytest
from dateutil.relativedelta import relativedelta
from studies import build, events_study, table

END = date(2022, 12, 31)
CODES = ["I10", "I219", "I252", "I251", "C509", "D48", "D50", "F03", "G309"]
NAMED = {
    "cvd": lambda code: code[:3] in ("I21", "I25"),
    "dementia": lambda code: code[:3] in ("F03", "G30"),
    "old infarct": lambda code: code == "I252",
    "mixed": lambda code: code[:3] in ("C50", "D50"),
}


def population(draw, cutoff, opens):
    """Most dates fall on or beside a day on which some rule turns."""
    edges = [cutoff, opens, opens + relativedelta(years=1), opens + relativedelta(years=2)]

    def day():
        return draw.choice(edges) + timedelta(draw.choice([-1, 0, 1, draw.randrange(-2000, 500)]))

    def sometimes(share):
        return day() if draw.random() < share else None

    people, events = [], []
    for number in range(500):
        birth = cutoff - relativedelta(years=draw.choice([49, 50, 65, 80])) + timedelta(draw.choice([-1, 0, 1]))
        entry, exit_date, death = sometimes(0.1), sometimes(0.2), sometimes(0.3)
        if entry and min(filter(None, (exit_date, death, END))) < entry:
            entry = None
        person = {"person_id": f"p{number}", "sex": draw.choice(["female", "male"]), "birth_date": birth}
        person |= {"entry_date": entry, "exit_date": exit_date, "death_date": death}
        people.append(person | {f"{name}_end_date": sometimes(0.2) for name in ("hospital", "cancer", "death")})
        for _ in range(draw.randrange(6)):
            start = day()
            known = start + timedelta(draw.choice([0, 0, 1, 300]))
            events.append({"person_id": f"p{number}", "code": draw.choice(CODES), "date": start, "known_date": known})
    return people, events


def earliest(*days):
    return min(filter(None, days))


def first_dates(events):
    first = {}
    for event in sorted(events, key=lambda event: event["date"]):
        first.setdefault(event["code"][:3], event["date"])
    return first


def exit_of(person):
    exit_date, death = earliest(person["exit_date"], person["death_date"], END), person["death_date"]
    return death if death and death <= exit_date + timedelta(30) else exit_date


def expected_rows(person, events, shared_exits, cutoff, gap_months, seed):
    name, birth, death = person["person_id"], person["birth_date"], person["death_date"]
    exit_date, exit_at_cutoff = exit_of(person), earliest(person["exit_date"], death, END)
    last_record = exit_date + timedelta(30 if death == exit_date else 0 if exit_date in shared_exits else 7)
    events = [event for event in events if event["person_id"] == name and event["date"] <= last_record]
    events = [{**event, "date": min(event["date"], exit_date)} for event in events]
    for code, day in first_dates(events).items():
        yield "first_occurrences", (name, code, day, (day - birth).days)
    if (person["entry_date"] or birth) > cutoff:
        return

    draw = int(hashlib.md5(f"{seed}:{name}".encode()).hexdigest()[:8], 16) / 2**32
    is_aged = birth + relativedelta(years=50) <= cutoff < birth + relativedelta(years=80)
    is_tested = is_aged and exit_at_cutoff >= cutoff and death != cutoff
    yield "splits", (name, "validation" if draw < 0.2 else "train", is_tested)
    yield "sequences", (name, 0, person["sex"], 0)
    seen_until = exit_date if exit_date <= cutoff else min(exit_at_cutoff, cutoff)

    def is_known(event):
        return event["known_date"] <= cutoff and event["date"] <= seen_until

    for code, day in first_dates([event for event in events if is_known(event)]).items():
        known = min(event["known_date"] for event in events if event["code"][:3] == code and is_known(event))
        yield "sequences", (name, (day - birth).days, code, (min(known, seen_until) - birth).days)
    if old := [event for event in events if event["code"] == "I252" and is_known(event)]:
        day, known = (min(event[column] for event in old) for column in ("date", "known_date"))
        yield "sequences", (name, (day - birth).days, "outcome:old infarct", (min(known, seen_until) - birth).days)
    if death == exit_date and death <= cutoff:
        yield "sequences", (name, (death - birth).days, "death", (death - birth).days)

    onsets = {
        code: (day, ["cancer" if "C00" <= code <= "D48" else "hospital"]) for code, day in first_dates(events).items()
    }
    for outcome, holds in NAMED.items():
        if days := [event["date"] for event in events if holds(event["code"])]:
            onsets[outcome] = (min(days), ["hospital", "cancer"] if outcome == "mixed" else ["hospital"])
    opens = cutoff + relativedelta(months=gap_months)
    for years in (1, 2) if is_tested else ():
        closes = cutoff + relativedelta(months=gap_months + 12 * years)
        dies = death == exit_date and opens < death <= closes
        seen = {
            r: earliest(closes, None if dies else exit_date, person[f"{r}_end_date"], person["death_end_date"])
            for r in ("hospital", "cancer", "death")
        }
        yield "windows", (name, years, *(max(0, (day - opens).days) for day in seen.values()))
        if dies and death <= seen["death"]:
            yield "labels", (name, years, "death", "case", (death - opens).days)
        for outcome, (day, registers) in onsets.items():
            if day <= opens:
                yield "labels", (name, years, outcome, "prevalent", None)
            elif all(day <= seen[register] for register in registers):
                yield "labels", (name, years, outcome, "case", (day - opens).days)


@pytest.mark.parametrize(
    ("seed", "cutoff", "gap_months"),
    [(0, date(2016, 1, 1), 12), (1, date(2016, 2, 29), 12), (2, date(2017, 8, 31), 6), (3, date(2018, 6, 30), 0)],
)
def test_the_tables_follow_the_rules(tmp_path, seed, cutoff, gap_months):
    people, events = population(random.Random(seed), cutoff, cutoff + relativedelta(months=gap_months))
    study = events_study(
        tmp_path,
        people,
        events,
        {"cutoffs": [cutoff], "washout_days": 0},
        quality={"max_late_death_share": 1, "max_unusable_share": 1},
        split={"seed": seed},
        evaluation={"horizon_years": [1, 2], "longitudinal_gap_months": gap_months},
        outcomes={'"old infarct"': "I25.2", "mixed": ["C50", "D50-D53"]},
    )
    build(study, "split")
    exits = [exit_of(person) for person in people if exit_of(person) != person["death_date"]]
    shared = {day for day in exits if exits.count(day) > 10}
    expected = [row for person in people for row in expected_rows(person, events, shared, cutoff, gap_months, seed)]
    for name, columns in {
        "first_occurrences": ("person_id", "code", "date", "age_days"),
        "splits": ("person_id", "split", "longitudinal"),
        "sequences": ("person_id", "age_days", "token", "known_age_days"),
        "windows": ("person_id", "horizon_years", "hospital_days", "cancer_days", "death_days"),
        "labels": ("person_id", "horizon_years", "outcome", "label", "onset_day"),
    }.items():
        rows = sorted(row for of_table, row in expected if of_table == name)
        assert len(rows) > 100
        assert sorted(table(study, name).select(columns).rows()) == rows, name
