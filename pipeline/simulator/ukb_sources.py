"""Which of UK Biobank's sources see each person, and which of them first reports each disease, on what day."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lifecourse.simulator.columns import day, first_of_month
from lifecourse.simulator.hazards import Hazards, PeopleAtRisk
from lifecourse.simulator.lives import Lives, coded_late
from lifecourse.simulator.outcomes import CODES, is_cancer
from lifecourse.simulator.ukb_fields import SCOTTISH_CENTRES, WELSH_CENTRES

PRIMARY_CARE, HOSPITAL, SELF_REPORT = 30, 40, 50
IS_CANCER = np.array([is_cancer(code) for code in CODES])

# England, Scotland, Wales
_HOSPITAL_STARTS = np.array([day("1997-04-01"), day("1981-01-01"), day("1998-01-01")])
_GP_ENDS = np.array([day("2016-05-31"), day("2017-03-31"), day("2017-08-31")])
_SHARE_WITH_GP = 0.45
_RECALLED_FROM_GP, _RECALLED_FROM_BEFORE_RECORDS = 0.4, 0.6


@dataclass(frozen=True)
class Sources:
    """Day numbers, one for each person. Those with no GP records tell at recruitment some of what their GP found."""

    has_gp: NDArray[np.bool_]
    hospital_start: NDArray[np.int64]
    start: NDArray[np.int64]
    hospital_alone_after: NDArray[np.int64]

    @classmethod
    def draw(cls, rng: np.random.Generator, centre: NDArray[np.int64], entry: NDArray[np.int64]) -> Self:
        nation = np.isin(centre, SCOTTISH_CENTRES) + 2 * np.isin(centre, WELSH_CENTRES)
        has_gp, hospital_start = rng.random(len(entry)) < _SHARE_WITH_GP, _HOSPITAL_STARTS[nation]
        computerised = rng.integers(day("1988"), day("1996"), len(entry))
        start = np.where(has_gp, np.minimum(computerised, hospital_start), hospital_start)
        return cls(has_gp, hospital_start, start, np.where(has_gp, _GP_ENDS[nation], entry))

    def exposure(self, birth: NDArray[np.int64], **people: NDArray) -> PeopleAtRisk:
        return PeopleAtRisk.of(
            birth_day=birth,
            seen_from_age_days=self.start - birth,
            reach_before=np.where(self.has_gp, 1, _RECALLED_FROM_GP),
            reach_changes_age_days=self.hospital_alone_after - birth,
            **people,
        )


def first_reports(
    rng: np.random.Generator, hazards: Hazards, exposure: PeopleAtRisk, lives: Lives, sources: Sources, entry: NDArray
) -> tuple[Lives, NDArray[np.int64]]:
    """The lives with the age at which each onset is first recorded, and the source of each."""
    person, birth = lives.person, exposure.birth_day[lives.person]
    onset, has_gp = birth + lives.age_days, sources.has_gp[person]
    coded = birth + coded_late(rng, exposure, lives)
    reach = exposure.reach(person, coded - birth - 1)
    in_hospital = rng.random(len(person)) < hazards.recording.share_in_hospital(lives.outcome, reach)
    in_hospital &= coded > sources.hospital_start[person]
    recalled = (coded > onset) & (rng.random(len(person)) < _RECALLED_FROM_BEFORE_RECORDS)
    source = np.select([recalled, in_hospital, has_gp], [SELF_REPORT, HOSPITAL, PRIMARY_CARE], SELF_REPORT)

    # People give a year, and not always the right one. UK Biobank dates it to the middle.
    year = 1970 + onset.astype("datetime64[D]").astype("datetime64[Y]").astype(np.int64)
    told = first_of_month(year + np.round(rng.normal(0, 1, len(year))).astype(np.int64), 7)
    told = np.where((told > birth) & (told <= entry[person]), told, onset)
    recorded = np.select([IS_CANCER[lives.outcome], source == SELF_REPORT], [onset, told], coded)
    return replace(lives, recorded_age_days=recorded - birth), source
