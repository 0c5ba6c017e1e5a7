"""The simulated diseases. Codes are WHO's; the figures are made up, and only roughly like real ones."""

from typing import NamedTuple

DEATH = "death"
FEMALE_ONLY, MALE_ONLY = 0.0, float("inf")


class Outcome(NamedTuple):
    code: str
    system: str  # diseases mostly raise the risk of others in their own system
    rate_at_60: float  # per 1,000 person-years, over everyone of the sexes at risk
    ratio_per_decade: float
    male_ratio: float = 1.0
    death_ratio: float = 1.0  # the lasting effect on the death rate
    in_children: bool = False
    chronic: bool = True  # coded again at later hospital stays


def _system(name: str, *rows: tuple) -> list[Outcome]:
    return [Outcome(code, name, *figures) for code, *figures in rows]


# Each row has the fields of Outcome in their order, without the system.
# fmt: off
DISEASES = (
    *_system(
        "heart",
        ("I10", 22, 1.6, 1.2, 1.1), ("E78", 14, 1.5, 1.3), ("I20", 4, 1.7, 1.7, 1.1), ("I21", 2.4, 1.7, 2.4, 1.4),
        ("I22", 0.15, 1.8, 2.4, 1.3), ("I23", 0.05, 1.8, 2.0, 1.3), ("I24", 0.6, 1.8, 1.8), ("I25", 5, 1.9, 2.0, 1.2),
        ("I48", 4, 2.3, 1.7, 1.2), ("I50", 1.6, 2.5, 1.7, 2.2), ("I35", 0.8, 2.3, 1.4, 1.2), ("I44", 1.2, 2.3, 1.8),
        ("I63", 1.2, 2.1, 1.5, 1.7), ("I64", 0.5, 2.0, 1.4, 1.4), ("G45", 1.2, 1.9, 1.2), ("I73", 1.2, 1.7, 1.5, 1.3),
        ("I71", 0.4, 2.3, 3.5, 1.4), ("I26", 1.0, 1.6, 1.1, 1.4, False, False),
    ),
    *_system(
        "metabolic",
        ("E11", 6, 1.6, 1.5, 1.4), ("E66", 6, 1.3, 0.9), ("E10", 0.3, 1.05, 1.2, 1.6, True), ("E03", 4, 1.3, 0.3),
        ("N18", 3, 2.3, 1.0, 1.4), ("N17", 2, 2.3, 1.5, 1.8, False, False), ("M10", 2.2, 1.4, 4.0),
        ("E87", 2.2, 2.1, 1.0, 1.3, False, False), ("D50", 3.5, 1.4, 0.7), ("D64", 3.5, 1.6, 0.8, 1.2),
        ("G47", 2.2, 1.2, 1.8), ("H36", 0.9, 1.6, 1.4),
    ),
    *_system(
        "lung",
        ("J45", 3.5, 1.0, 0.85, 1.0, True), ("J44", 2.6, 1.9, 1.2, 1.8), ("J18", 4, 1.7, 1.2, 1.5, True, False),
        ("J22", 6, 1.3, 0.9, 1.0, True, False), ("J30", 3.5, 0.95, 0.9, 1.0, True), ("J47", 0.8, 1.8, 0.9),
        ("J84", 0.35, 2.2, 1.7, 2.0), ("J96", 0.7, 2.1, 1.2, 2.2, False, False),
        ("A41", 1.6, 2.0, 1.3, 1.8, True, False), ("N39", 7, 1.4, 0.4, 1.0, True, False),
        ("L03", 3.5, 1.3, 1.2, 1.0, True, False),
    ),
    *_system(
        "gut",
        ("K21", 11, 1.35), ("K29", 8, 1.35, 0.9), ("K44", 7, 1.5, 0.9), ("K57", 9, 1.8), ("K58", 3, 1.0, 0.45),
        ("K63", 5, 1.6, 1.4), ("K25", 1.3, 1.5, 1.1, 1.1), ("K51", 0.5, 1.1), ("K50", 0.25, 1.05),
        ("K70", 0.3, 1.2, 2.5, 2.5), ("K74", 0.3, 1.6, 1.3, 2.2), ("K76", 1.8, 1.4, 1.1, 1.2),
    ),
    *_system(
        "joints",
        ("M54", 12, 1.15, 0.9), ("M19", 9, 1.7, 0.8), ("M17", 6, 1.7, 0.9), ("M16", 3.2, 1.9, 0.8),
        ("M79", 8, 1.2, 0.7), ("M81", 2.6, 2.0, 0.2), ("M06", 1.2, 1.4, 0.5, 1.2), ("M05", 0.25, 1.4, 0.45),
        ("M32", 0.08, 1.1, 0.15, 1.4), ("M48", 1.6, 1.9), ("G56", 2.4, 1.2, 0.5),
    ),
    *_system(
        "mind",
        ("F32", 6, 1.0, 0.6, 1.2), ("F41", 5, 1.1, 0.55), ("F33", 0.8, 1.0, 0.6), ("F10", 1.8, 1.05, 2.5, 1.7),
        ("F17", 4, 1.1, 1.2), ("F20", 0.12, 0.9, 1.4, 1.8), ("F31", 0.2, 0.95, 0.9, 1.3), ("G43", 2, 0.85, 0.35),
        ("G40", 0.6, 1.15, 1.1, 1.4, True), ("G20", 0.35, 2.5, 1.8, 1.9), ("G35", 0.12, 0.9, 0.4, 1.6),
        ("F00", 0.15, 4.0, 0.9, 1.5), ("F01", 0.1, 4.0, 1.3, 1.9), ("F02", 0.05, 3.4, 1.4, 1.5),
        ("F03", 0.2, 4.0, 1.0, 1.9), ("G30", 0.2, 4.0, 0.9, 1.7), ("G31", 0.2, 2.6, 1.2, 1.3),
        ("F05", 0.4, 3.4, 1.3, 1.6),
    ),
    *_system(
        "cancer",
        ("C50", 3, 1.4, FEMALE_ONLY, 1.5), ("C54", 0.5, 1.6, FEMALE_ONLY, 1.4), ("C56", 0.35, 1.5, FEMALE_ONLY, 2.5),
        ("C61", 3, 2.4, MALE_ONLY, 1.3), ("C18", 0.8, 1.9, 1.3, 1.8), ("C20", 0.35, 1.7, 1.8, 1.8),
        ("C34", 0.7, 2.2, 1.2, 4.0), ("C25", 0.18, 2.1, 1.3, 6.0), ("C43", 0.6, 1.4, 1.1, 1.2), ("C44", 4, 1.8, 1.3),
        ("C64", 0.25, 1.7, 1.9, 1.8), ("C67", 0.25, 2.1, 3.0, 1.7),
    ),
    *_system(
        "pelvis",
        ("N40", 10, 2.0, MALE_ONLY), ("N81", 4, 1.4, FEMALE_ONLY), ("N80", 0.6, 0.7, FEMALE_ONLY),
    ),
    # Nothing but a planted pair (see effects.py) acts on these.
    *_system(
        "apart",
        ("K80", 5, 1.15, 0.6), ("K85", 2, 1.3, 1.0, 1.0, False, False), ("L40", 4, 1.0), ("M07", 1.8, 1.2),
        ("H40", 5, 1.25), ("H54", 2, 1.4), ("B02", 8, 1.25, 0.9, 1.0, False, False), ("G53", 3, 1.3),
        ("H25", 6, 2.2, 0.9), ("H91", 5, 1.5, 1.2), ("L30", 5, 1.0, 0.9, 1.0, True), ("K40", 4, 1.3, 6.0),
        ("N20", 2.5, 1.1, 2.0),
    ),
)
# fmt: on

OUTCOMES = (*DISEASES, Outcome(DEATH, "death", 5, 2.6, 1.5, in_children=True))
CODES = tuple(outcome.code for outcome in OUTCOMES)

# Planted by the writers to exercise rules on dates, stays and certificates. They have no hazard and no effect.
CONGENITAL_CODES = ("Q21", "Q65")
UNKNOWN_CAUSE = "R99"
FATAL_STAY_CODES = ("I46", "J69", "R57")
RECORDED_CODES = (*CODES[:-1], *CONGENITAL_CODES, UNKNOWN_CAUSE, *FATAL_STAY_CODES)

EMERGENCIES = ("I21", "I26", "I63", "I64", "A41", "J18")  # these bring a person into hospital on the day


def is_cancer(code: str) -> bool:
    return code.startswith("C")
