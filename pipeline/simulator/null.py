"""The null world as an `events` extract: everything is recorded from birth, on the day that it happens."""

import numpy as np
import polars as pl

from lifecourse.simulator.chunks import Chunk
from lifecourse.simulator.columns import NEVER, dates, day, pick
from lifecourse.simulator.files import Output
from lifecourse.simulator.hazards import Hazards, PeopleAtRisk
from lifecourse.simulator.lives import draw_lives, draw_traits
from lifecourse.simulator.outcomes import CODES
from lifecourse.simulator.truth_tables import people_table, truth_tables

SOURCE = "events"
FOLLOW_UP_END = "2022-12-31"


def study_settings(layout: str) -> str:
    return f"follow_up_end = {FOLLOW_UP_END}\ncutoffs = [2020-06-30]\n"


def write(output: Output, chunk: Chunk, hazards: Hazards, layout: str) -> dict[str, pl.DataFrame]:
    rng, size, end = chunk.rng("people"), chunk.size, day(FOLLOW_UP_END)
    birth = rng.integers(day("1938"), day("1971"), size)
    exposure = PeopleAtRisk.of(male=rng.random(size) < 0.5, traits=draw_traits(rng, size), birth_day=birth)
    lives = draw_lives(rng, hazards, exposure, end - birth)
    death = np.minimum(birth + lives.death_age_days, NEVER).astype(np.int64)
    people = people_table(
        pl.Series(1_000_000 + chunk.numbers()), exposure.male, None,
        birth=birth, records_start=birth, entry=birth, exit=np.minimum(death, end), death=death,
    )  # fmt: skip
    diagnoses = pl.DataFrame(
        {
            "person": lives.person,
            "code": pick(CODES, lives.outcome),
            "date": dates(birth[lives.person] + lives.age_days),
        }
    )
    truth = truth_tables(people, np.full(size, True), diagnoses, exposure, lives)
    output.append(f"people.{layout}", people.select("person_id", "sex", "birth_date", "death_date"))
    output.append(f"events.{layout}", truth["first_occurrences"].drop("age_days"))
    return truth
