"""What a world is like, and the codes of its diseases."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import zip_longest
from typing import Literal

import simple_icd_10

HEART_ATTACK, LETHAL_CANCER, MEN_ONLY_CANCER, FATAL_STAY = "I21", "C25", "C61", "J96"

_FIRST_CODES = (
    *(HEART_ATTACK, "C18", "E11", "J45", "C43", "K21", "M17", "I10", "F32", "C34", "G43", "N18"),
    *("I63", "C44", "E78", "J44", "F41", "K57", "M54", "I48", "F03", "C67", "G20", "N20"),
)
_CHAPTERS = ("VI", "VII", "VIII", "IX", "X", "XI", "XII", "XIII")  # none has a code for one sex only


@dataclass(frozen=True)
class World:
    """By default the null world: diseases are unrelated, depend on age alone, and are all recorded from birth."""

    people: int = 4_000  # born; a world with a late start keeps only those who live to see it
    seed: int = 0
    born: tuple[int, int] = (1938, 1968)  # first and last year
    end: date = date(2022, 12, 31)

    diseases: int = 24
    rare_diseases: int = 0
    # Rates are per year at age 60. Each disease's is 0.5 to 1.5 times its setting, and I21's is the setting.
    rate: float = 0.01
    rare_rate: float = 0.0003
    death_rate: float = 0.008

    men_only: bool = False  # adds C61
    lethal_cancer: bool = False  # adds C25, at a third of `rate`, which kills everyone in 1 to 12 months
    # A share die of I21: uniformly over the next 30 days, or exponentially with a mean of 14 days.
    deaths_after_i21: Literal["uniform", "exponential"] | None = None
    share_dying_after_i21: float = 0.08

    recruited: tuple[int, int] | None = None  # years of entry; earlier diagnoses are recorded
    register_opens: date | None = None  # nothing earlier is recorded, and no column says so
    backdated_share: float = 0.0  # of rows, dated in the 15 years before the register opens
    # Each person's records start in 2000 to 2012, and their older diseases are dated in that many days from then.
    pile_up_days: int | None = None
    stops_early: Literal["diagnoses", "cancers"] | None = None  # 18 months before `end`; deaths go on
    drift: float = 0.0  # from 2000, `rising` diseases are recorded this much more each year, and `falling` ones less
    # This share have GP records, to May 2016 or August 2017. Without them `gp_found` diseases have a fifth of the rate.
    gp_share: float = 0.0
    struck_off: bool = False  # whoever dies has an exit on the day before
    fatal_stay_share: float = 0.0  # of deaths end a stay of 1 to 30 days, coded J96, dated at admission

    def __post_init__(self) -> None:
        if self.backdated_share and not self.register_opens:
            raise ValueError("backdated_share needs register_opens.")
        if self.diseases < 1 or len(self._unrelated) < self.diseases + self.rare_diseases:
            raise ValueError(f"A world has from 1 to {len(self._unrelated)} diseases.")

    @cached_property
    def _unrelated(self) -> tuple[str, ...]:
        by_chapter = (filter(simple_icd_10.is_category, simple_icd_10.get_descendants(name)) for name in _CHAPTERS)
        in_turn = (code for codes in zip_longest(*by_chapter) for code in codes if code not in (None, FATAL_STAY))
        return tuple(dict.fromkeys((*_FIRST_CODES, *in_turn)))

    @property
    def common(self) -> tuple[str, ...]:
        return self._unrelated[: self.diseases]

    @property
    def rare(self) -> tuple[str, ...]:
        return self._unrelated[self.diseases : self.diseases + self.rare_diseases]

    @property
    def codes(self) -> tuple[str, ...]:
        """Every disease with a true rate."""
        return (*self.common, *self.rare, *[MEN_ONLY_CANCER] * self.men_only, *[LETHAL_CANCER] * self.lethal_cancer)

    @property
    def rising(self) -> tuple[str, ...]:
        return (*self.common, *self.rare)[::2] if self.drift else ()

    @property
    def falling(self) -> tuple[str, ...]:
        return (*self.common, *self.rare)[1::2] if self.drift else ()

    @property
    def gp_found(self) -> tuple[str, ...]:
        """Half of the diseases that are no cancer."""
        others = [code for code in (*self.common, *self.rare) if not code.startswith("C")]
        return tuple(others[1::2]) if self.gp_share else ()
