"""Token indices. The first 13 are the same in every Delphi model; diseases and death follow."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lifecourse.models.errors import ModelError
from lifecourse.models.histories import Histories
from lifecourse.models.tokens import DEATH, LIFESTYLE, NO_EVENT, SEXES, families, modelled_tokens

RESERVED = ("padding", NO_EVENT, *SEXES, *LIFESTYLE)
PADDING, KNOT, FEMALE, MALE, FIRST_LIFESTYLE = range(5)
FIRST_OUTCOME = len(RESERVED)

# The ICD-10 categories of Shmatko et al. (Nature, 2025), in their order: UK Biobank's first occurrences, then its
# cancer register. O01 is in both lists.
_PUBLISHED_CODES = """
A00-09 A15-20 A22-28 A30-33 A35-44 A46 A48-56 A58-60 A63-64 A66-71 A74-75 A77-95 A97-98 B00-03 B05-09 B15-27 B30
B33-40 B42-55 B57-60 B65-69 B71 B73-83 B85-91 B94-99 D50-53 D55-77 D80-84 D86 D89 E01-07 E10-16 E20-32 E34-35 E41
E43-46 E50-56 E58-61 E63-68 E70-80 E83-89 F00-07 F09-25 F28-34 F38-45 F48 F50-55 F59-66 F68-72 F78-84 F88-95 F98-99
G00-14 G20-25 G30-32 G35-37 G40-41 G43-47 G50-64 G70-73 G80-83 G90-99 H00-06 H10-11 H13 H15-22 H25-28 H30-36 H40
H42-55 H57-62 H65-75 H80-83 H90-95 I00-02 I05-13 I15 I20-28 I30-52 I60-74 I77-89 I95 I97-99 J00-06 J09-18 J20-22
J30-47 J60-64 J66-70 J80-82 J84-86 J90-96 J98-99 K00-14 K20-23 K25-31 K35-38 K40-46 K50-52 K55-67 K70-77 K80-83
K85-87 K90-93 L00-05 L08 L10-14 L20-30 L40-44 L50-60 L62-68 L70-75 L80-95 L97-99 M00-03 M05-25 M30-36 M40-43 M45-51
M53-54 M60-63 M65-68 M70-73 M75-77 M79-96 M99 N00-08 N10-23 N25-37 N39-51 N60-64 N70-77 N80-99 O00-08 O10-16 O20-26
O28-36 O40-48 O60-75 O80-92 O94 O96 O98-99 P00 P02-05 P07-08 P10-15 P20-29 P35-39 P50-55 P58-59 P61 P70-71 P78 P83
P91-92 P94-96 Q00-07 Q10-18 Q20-28 Q30-45 Q50-56 Q60-87 Q89-93 Q95-99 CXX C00-26 C30-34 C37-58 C60-86 C88 C90-97
D00-07 D09-13 D15-16 D18 D27 D30 D32-48 O01
"""


def published_vocabulary() -> tuple[str, ...]:
    codes = []
    for span in _PUBLISHED_CODES.split():
        first, _, last = span.partition("-")
        codes += [f"{first[0]}{number:02}" for number in range(int(first[1:]), int(last) + 1)] if last else [first]
    return (*RESERVED, *codes, DEATH)


def observed_vocabulary(histories: Histories) -> tuple[str, ...]:
    counts = dict(
        zip(histories.names, np.bincount(histories.token, minlength=len(histories.names)).tolist(), strict=True)
    )
    return (*RESERVED, *(name for name in modelled_tokens(counts) if name != DEATH), DEATH)


def token_indices(vocabulary: Sequence[str]) -> dict[str, int]:
    """A name that stands twice keeps its first index."""
    indices: dict[str, int] = {}
    for index, name in enumerate(vocabulary):
        indices.setdefault(name, index)
    return indices


def encode(histories: Histories, vocabulary: Sequence[str]) -> np.ndarray:
    """Each position's index in the vocabulary, or -1."""
    indices = token_indices(vocabulary)
    return np.array([indices.get(name, -1) for name in histories.names], dtype=np.int64)[histories.token]


def code_families(vocabulary: Sequence[str]) -> list[tuple[int, int]]:
    """For each token, a number for its wide family (I) and one for its narrow one (I2)."""
    numbers: dict[str, int] = {}
    pairs = map(families, vocabulary)
    return [
        (numbers.setdefault(wide, len(numbers)), numbers.setdefault(narrow, len(numbers))) for wide, narrow in pairs
    ]


def read_labels(path: Path) -> tuple[str, ...]:
    """The authors' labels.csv: a label a line, such as `No event` or `I10 (essential hypertension)`."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    labels = [line.strip(' \t",;') for line in text.strip().splitlines()]
    plain = ["_".join(label.lower().split()) for label in labels]
    # The first two go by several names.
    if plain[FEMALE:FIRST_OUTCOME] != list(RESERVED[FEMALE:]) or DEATH not in plain or not all(labels):
        raise ModelError(
            f"{path}: not the labels of a Delphi model. It needs UTF-8, one label a line and no header: Padding, "
            "No event, Female, Male, the nine lifestyle levels, then the diseases and Death."
        )
    pairs = list(zip(labels, plain, strict=True))[FIRST_OUTCOME:]
    return (*RESERVED, *(DEATH if name == DEATH else label.split()[0].upper() for label, name in pairs))


def label(token: str) -> str:
    """A token as the authors' labels.csv spells it."""
    if token == NO_EVENT:
        return "No event"
    return token.replace("bmi", "BMI") if token.startswith("bmi") else token[0].upper() + token[1:]
