"""What lives generated from real histories say of the years ahead: which diseases, and how many."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lifecourse.models.generate.enrolment import HABITS, LEVELS, lifestyle_of
from lifecourse.models.generate.incidence import Tally, quotient, rate_columns
from lifecourse.models.histories import Histories, keep_tokens
from lifecourse.models.risk_sets import cases, time_at_risk
from lifecourse.models.tokens import DEATH, SEXES, is_disease, outcome_group

_DISEASE_COUNTS = {"0-2": 0, "3-5": 3, "6-9": 6, "10-19": 10, "20+": 20}  # the fewest of each level
_HOSPITAL = outcome_group("I10")


class Hits:
    """A real disease is hit if the person's generated life has it too, at any age but not in a wash-out's pile-up."""

    def __init__(self, diseases: Sequence[str], ages: tuple[int, int]) -> None:
        self._diseases = diseases
        self._real, self._hit, self._generated = (Tally(diseases, range(ages[0], ages[1] + 1)) for _ in range(3))

    def add(self, real: Histories, generated: Histories) -> None:
        def pairs(histories: Histories) -> NDArray[np.int64]:
            disease = histories.indices_in(self._diseases)
            return np.where(disease >= 0, histories.person * len(self._diseases) + disease, -1)

        self._real.add(real)
        foreseen = pairs(generated)[~cases(generated, time_at_risk(generated, "washout"))]
        self._hit.add(keep_tokens(real, np.isin(pairs(real), foreseen)))
        self._generated.add(generated)

    def table(self) -> pa.Table:
        real, hits, generated = (tally.cases[0].sum(axis=1) for tally in (self._real, self._hit, self._generated))
        people = self._real.followed_people[0, :, : outcome_group(DEATH)].max(axis=1)
        columns = {
            "years_ahead": np.arange(1, len(real) + 1, dtype=np.int32),
            "n_people": people,
            "n_cases": real,
            "n_hits": hits,
            "share_hit": quotient(hits, real),
            "n_generated": generated,
        }
        return pa.table(columns).filter(people > 0)


class Burden:
    """Groups are by what is known at the start. `earlier` names lists of codes that a person may have had by then."""

    def __init__(
        self, outcomes: Sequence[str], ages: tuple[int, int], earlier: Mapping[str, Sequence[str]], total: str
    ) -> None:
        self._names, self._earlier = (*outcomes, total), earlier
        self._levels = {
            "all": ("all",),
            "sex": SEXES,
            **dict.fromkeys(HABITS, (*LEVELS, "unknown")),
            "earlier_diseases": tuple(_DISEASE_COUNTS),
            **{f"had_{name}": ("no", "yes") for name in earlier},
        }
        self._sizes = {name: np.zeros(len(levels), dtype=np.int64) for name, levels in self._levels.items()}
        self._tallies = {
            name: [Tally(outcomes, ages, len(levels)) for _ in range(3)] for name, levels in self._levels.items()
        }

    def add(self, known: Histories, real: Histories, followed: Histories, whole: Histories) -> None:
        """`followed` are the generated lives for as long as the real ones could be seen, and `whole` to their end."""

        def count(codes: Sequence[str]) -> NDArray[np.int64]:
            return np.bincount(known.person[known.indices_in(codes) >= 0], minlength=len(known))

        n_diseases = count([name for name in known.names if is_disease(name)])
        levels = (
            np.zeros(len(known), dtype=np.int64),
            known.sex,
            *(lifestyle_of(known)[0].T % (len(LEVELS) + 1)),
            np.searchsorted(list(_DISEASE_COUNTS.values()), n_diseases, side="right") - 1,
            *(np.minimum(count(codes), 1) for codes in self._earlier.values()),
        )
        for name, level in zip(self._levels, levels, strict=True):
            self._sizes[name] += np.bincount(level, minlength=len(self._levels[name]))
            for tally, histories in zip(self._tallies[name], (real, followed, whole), strict=True):
                tally.add(histories, level)

    def table(self) -> pa.Table:
        return pa.concat_tables(self._rows(name) for name in self._levels)

    def _rows(self, grouping: str) -> pa.Table:
        real, followed, whole = map(_with_total, self._tallies[grouping])
        used = real["people"] > 0
        level, outcome = np.nonzero(used)
        return pa.table(
            {
                "grouping_name": pa.repeat(grouping, len(level)),
                "level": pa.array(self._levels[grouping]).take(level),
                "outcome": pa.array(self._names).take(outcome),
                "n_people": real["people"][used],
                **rate_columns(*(counts[name][used] for counts in (real, followed) for name in ("cases", "days"))),
                "expected_per_person": whole["cases"][used] / self._sizes[grouping][level],
            }
        )


def _with_total(tally: Tally) -> dict[str, NDArray]:
    """(levels, outcomes + 1). The last column has all diseases, over the time that the hospital register saw."""
    counts = tally.cases[:, 0]
    return {
        "cases": np.c_[counts, counts[:, list(map(is_disease, tally.outcomes))].sum(axis=1)],
        "days": np.c_[tally.days[:, 0], _longer_if_none(tally.followed_days[:, 0])],
        "people": np.c_[tally.people[:, 0], _longer_if_none(tally.followed_people[:, 0])],
    }


def _longer_if_none(by_group: NDArray[np.int64]) -> NDArray[np.int64]:
    """A small group may be seen by the cancer register alone."""
    return np.where(by_group[:, _HOSPITAL] > 0, by_group[:, _HOSPITAL], by_group[:, outcome_group("C50")])
