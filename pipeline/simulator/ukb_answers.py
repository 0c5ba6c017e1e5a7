"""What UK Biobank asks and measures at recruitment, following each person's traits and diseases."""

import numpy as np
from numpy.typing import NDArray

from lifecourse.simulator.columns import only
from lifecourse.simulator.hazards import DAYS_PER_YEAR, TRAITS, PeopleAtRisk
from lifecourse.simulator.outcomes import CODES
from lifecourse.simulator.ukb_fields import SCOTTISH_CENTRES, WELSH_CENTRES, Columns

_OTHER_ETHNICITIES = {1001: 880, 1002: 26, 1003: 32, 1: 2, 2001: 3, 2003: 4, 4001: 15, 4002: 13, 5: 8, 6: 12, 3004: 5}


class _Visit:
    """Fills in instance 0 of each field, leaving a few answers refused and a few measurements missing."""

    def __init__(
        self, rng: np.random.Generator, exposure: PeopleAtRisk, age_days: NDArray, had: NDArray[np.bool_]
    ) -> None:
        self.rng, self.size, self.male, self._had = rng, len(had), exposure.male, had
        self.trait = dict(zip(TRAITS, exposure.traits.T.astype(np.float64), strict=True))
        self.age_decades = (age_days / DAYS_PER_YEAR - 57) / 10
        self.table: Columns = {}

    def has(self, *codes: str) -> NDArray[np.bool_]:
        return np.logical_or.reduce([self._had[:, CODES.index(code)] for code in codes])

    def chance(self, share: float | NDArray) -> NDArray[np.bool_]:
        return self.rng.random(self.size) < share

    def noise(self, spread: float) -> NDArray[np.float64]:
        return self.rng.normal(0, spread, self.size)

    def answer(self, field: int, values: NDArray, refusals: tuple[int, ...], asked: NDArray | bool = True) -> None:
        given = np.where(self.chance(0.005), self.rng.choice(refusals, self.size), values).astype(np.int64)
        self.table[field, 0, 0] = only(given, asked & self.chance(0.998))

    def measure(self, field: int, values: NDArray, digits: int, taken: NDArray | float = 0.94, slot: int = 0) -> None:
        rounded = np.round(values, digits) if digits else np.round(values).astype(np.int64)
        self.table[field, 0, slot] = only(rounded, self.chance(taken))

    def choices(
        self,
        field: int,
        ticked: dict[int, NDArray[np.bool_]],
        none: int | None = -7,
        refusal: int | None = -3,
        asked: NDArray | bool = True,
    ) -> None:
        """A multiple-choice field: the ticked codes fill the first slots."""
        ticks = np.stack(list(ticked.values()), axis=1)
        order = np.argsort(~ticks, axis=1, kind="stable")
        slots = np.take_along_axis(ticks * np.array(list(ticked)), order, axis=1)
        if none is not None:
            slots[~ticks.any(axis=1), 0] = none
        if refusal is not None:
            slots[self.chance(0.005)] = [refusal] + [0] * (len(ticked) - 1)
        for slot, codes in enumerate(slots.T):
            self.table[field, 0, slot] = only(np.ascontiguousarray(codes), asked & (codes != 0))


def answers_at_recruitment(
    rng: np.random.Generator,
    exposure: PeopleAtRisk,
    age_days: NDArray,
    had: NDArray[np.bool_],
    centre: NDArray[np.int64],
) -> Columns:
    visit = _Visit(rng, exposure, age_days, had)
    _background(visit, centre)
    _habits(visit)
    _health(visit)
    _measurements(visit)
    return visit.table


def repeat_visit(
    rng: np.random.Generator, exposure: PeopleAtRisk, age_days: NDArray, had: NDArray[np.bool_], came: NDArray[np.bool_]
) -> Columns:
    """Three markers at instance 1, for those who came."""
    visit = _Visit(rng, exposure, age_days, had)
    _measurements(visit)
    return {(field, 1, 0): only(visit.table[field, 0, 0], came) for field in (30690, 30700, 30750)}


def _background(visit: _Visit, centre: NDArray[np.int64]) -> None:
    rng, size, trait = visit.rng, visit.size, visit.trait
    shares = np.array(list(_OTHER_ETHNICITIES.values()))
    other = rng.choice(list(_OTHER_ETHNICITIES), size, p=shares / shares.sum())
    visit.answer(21000, np.where(trait["south_asian"], rng.choice([3001, 3001, 3002, 3003], size), other), (-1, -3))
    visit.measure(22189, 9 * np.exp(0.3 * trait["deprivation"]) - 10.7, 5, 0.998)
    scottish, welsh = np.isin(centre, SCOTTISH_CENTRES), np.isin(centre, WELSH_CENTRES)
    index = np.minimum(np.exp(2.55 + 0.7 * trait["deprivation"] + visit.noise(0.3)), 85)
    for field, nation in {26410: ~scottish & ~welsh, 26426: welsh, 26427: scottish}.items():
        visit.measure(field, index, 2, 0.98 * nation)
    schooling = visit.noise(1) - 0.4 * trait["deprivation"]
    degree = schooling > 0.5
    visit.choices(6138, {1: degree, 2: schooling > 0.2, 3: schooling > -0.6, 5: visit.chance(0.2)})
    visit.answer(845, np.clip(np.round(17 + 1.5 * schooling), 14, 25), (-1, -2, -3), ~degree)
    visit.answer(709, rng.choice([1, 2, 3, 4, 5], size, p=[0.19, 0.46, 0.16, 0.14, 0.05]), (-1, -3))
    for field, share in {20107: 0.3, 20110: 0.2, 20111: 0.1}.items():
        illnesses = {
            1: visit.chance(share * np.exp(0.35 * trait["prs_cvd"])),
            9: visit.chance(0.09 * np.exp(0.35 * trait["prs_diabetes"])),
            10: visit.chance((0.01 if field == 20111 else 0.07) * np.exp(0.45 * trait["prs_alzheimer"])),
        }
        visit.choices(field, illnesses, none=-17, refusal=-13 if field == 20111 else -11)
    polygenic = {
        26223: "cvd",
        26206: "alzheimer",
        26285: "diabetes",
        26220: "breast",
        26218: "bowel",
        26267: "prostate",
    }
    genotyped = visit.chance(0.97).astype(np.float64)
    for field, name in polygenic.items():
        visit.measure(field, trait[f"prs_{name}"], 5, genotyped)
    for field in (26227, 26248):
        visit.measure(field, 0.8 * trait["prs_cvd"] + visit.noise(0.6), 5, genotyped)


def _habits(visit: _Visit) -> None:
    rng, size, trait = visit.rng, visit.size, visit.trait
    daily, sometimes, former = (trait[f"smoking_{level}"] > 0 for level in ("high", "mid", "former"))
    visit.answer(1239, daily + 2 * sometimes, (-3,))
    visit.answer(1249, np.where(former | sometimes, rng.integers(1, 3, size), rng.integers(3, 5, size)), (-3,), ~daily)
    visit.answer(20116, former + 2 * (daily | sometimes), (-3,))
    visit.answer(3456, np.ceil(rng.gamma(3.5, 4.3, size)), (-1, -3, -10), daily)
    drinking = np.where(trait["alcohol_low"], rng.integers(4, 7, size), rng.integers(2, 4, size))
    visit.answer(1558, np.where(trait["alcohol_high"], 1, drinking), (-3,))
    # Each BMI stays inside the band (up to 22, up to 28, above) that the hazards use.
    bmi = np.where(trait["bmi_high"], 28.01 + rng.gamma(1.2, 3.3, size), rng.triangular(22.01, 26, 27.99, size))
    bmi = np.where(trait["bmi_low"], rng.triangular(16.5, 21.9, 21.99, size), bmi)
    height_cm = np.round(162.5 + 13 * visit.male + visit.noise(6.5))
    weighed = visit.chance(0.994).astype(np.float64)
    visit.measure(21001, bmi, 4, weighed)
    visit.measure(50, height_cm, 1, weighed)
    visit.measure(21002, bmi * (height_cm / 100) ** 2, 1, weighed)


def _health(visit: _Visit) -> None:
    has, chance = visit.has, visit.chance
    statin = has("E78", "I21", "I25") & chance(0.8)
    drugs = {1: statin, 2: has("I10") & chance(0.8), 3: has("E10") | (has("E11") & chance(0.12))}
    visit.choices(6177, drugs, asked=visit.male)
    visit.choices(6153, {**drugs, 4: chance(0.07)}, asked=~visit.male)
    visit.choices(6150, {1: has("I21", "I22"), 2: has("I20"), 3: has("I63", "I64"), 4: has("I10")})
    visit.answer(2443, has("E10", "E11"), (-1, -3))
    visit.answer(2090, has("F32", "F33", "F41") | chance(0.1), (-1, -3))
    visit.answer(2100, has("F20", "F31", "F33") | chance(0.05), (-1, -3))
    impotent = visit.male & chance(0.01 + 0.04 * has("E11"))
    illnesses = {1065: has("I10"), 1111: has("J45"), 1265: has("G43"), 1518: impotent}
    visit.choices(20002, illnesses, none=None, refusal=None)
    medicines = {
        1140861958: statin,
        1140874930: has("M05", "M06", "M32", "J44") & chance(0.2),
        1140928916: has("F20", "F31") & chance(0.5),
    }
    visit.choices(20003, medicines, none=None, refusal=None)
    burden = sum(has(code).astype(int) for code in CODES[:-1]) + 3 * has("I50", "J44", "C34", "N18")
    feeling = 0.18 * burden + 0.5 * visit.trait["smoking_high"] + 0.2 * visit.trait["deprivation"] + visit.noise(0.8)
    visit.answer(2178, 1 + np.searchsorted([-0.1, 1.7, 3.0], feeling), (-1, -3))


def _measurements(visit: _Visit) -> None:
    trait, has, noise, male = visit.trait, visit.has, visit.noise, visit.male
    systolic = 134 + 14 * trait["blood_pressure"] + 6 * visit.age_decades + 5 * male + 6 * has("I10")
    automated = visit.chance(0.93)
    for slot in (0, 1):
        visit.measure(4080, systolic + noise(6), 0, 0.995 * automated, slot)
        visit.measure(93, systolic + noise(6), 0, 0.9 * ~automated, slot)
    diabetes, liver, drinks = has("E10", "E11"), has("K70", "K74", "K76"), trait["alcohol_high"]
    cholesterol = 5.7 * np.exp(0.14 * trait["lipids"] - 0.05 * male + noise(0.1))
    visit.measure(30690, cholesterol, 3)
    visit.measure(30780, 0.62 * cholesterol * np.exp(noise(0.07)), 3)
    # field: (median, what shifts its logarithm, the spread of the rest)
    markers = {
        30760: (1.58, -0.12 * trait["lipids"] - 0.2 * male - 0.1 * trait["bmi_high"], 0.17),
        30700: (64, 0.12 * trait["kidney"] + 0.23 * male + 0.35 * has("N18"), 0.08),
        30750: (35, 0.09 * trait["glycaemia"] + 0.35 * diabetes, 0.05),
        30740: (4.9, 0.07 * trait["glycaemia"] + 0.35 * diabetes, 0.1),
        30500: (12, 0.3 * trait["kidney"] + 0.6 * diabetes, 0.6),
        30510: (6500, 0.4 * male, 0.55),
        30020: (13.5, 0.1 * male - 0.08 * has("D50", "D64"), 0.065),
        30040: (91, 0.02 * drinks - 0.04 * has("D50"), 0.045),
        30610: (80, 0.08 * trait["liver"] + 0.2 * liver, 0.25),
        30620: (18, 0.25 * trait["liver"] + 0.28 * male + 0.3 * liver, 0.33),
        30730: (22, 0.4 * trait["liver"] + 0.35 * male + 0.25 * drinks + 0.5 * liver, 0.42),
        30860: (72.4, 0, 0.055),
        30600: (45.2, -0.015 * trait["liver"] - 0.05 * liver, 0.055),
        30840: (7.4, 0.08 * trait["liver"] + 0.22 * male, 0.36),
    }
    for field, (median, shift, spread) in markers.items():
        visit.measure(field, median * np.exp(shift + noise(spread)), 3, 0.35 if field == 30500 else 0.93)
