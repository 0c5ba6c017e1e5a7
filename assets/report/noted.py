"""The steps' notes that bear on whether a result can be trusted.

A note can hold a count, so a sentence of this module stands in for it among the findings, and in a release.
"""

from collections.abc import Collection

# By words that the note holds.
CAUTIONS = {
    "The diagnoses all but begin in": "People are followed from long before the diagnoses begin, which lowers rates.",
    "but the records all but stop in": "People are followed past the end of the records, which lowers rates.",
    "The borrowed model was trained on an extract of the source": (
        "The borrowed model was trained on the same source. If it has seen any of these people, its figures are too "
        "good."
    ),
    "No training step improved": "No step of Delphi's training improved on the untrained model.",
    "too few people for early stopping": "Delphi had too few people to stop its training early, and may overfit.",
    "has no rate, and so no row, for": "Some codes here are unknown to a model, and are left out of its results.",
    "of the codes seen in": "A named outcome has codes that a model does not know, so it expects too few cases.",
    "has codes of four or more characters. Its cases": (
        "A named outcome has codes of four or more characters, and is ranked by the risk of their whole categories."
    ),
    "and may do better with more": "A learned comparator was cut short by steps under [delphi], which favours Delphi.",
    "gives no prediction time": "A comparator's file gives no prediction time, and is taken to use nothing later.",
    "predictions were made before the cut-off": "A comparator predicted from older records than Delphi did.",
    "at younger ages is extrapolation": "Lives generated before the age of entry are extrapolation.",
    "Privacy is not measured": "The privacy of the synthetic cohort is not measured here.",
    "Privacy is undecided": "A privacy check is undecided. Do not read the lack of a flag as a pass.",
    "is too small to judge a model": "Some or all of BEHRT's results rest on too few test people to judge it.",
    "BEHRT's training is cut short": "BEHRT was cut short by steps under [delphi], which favours local training.",
    "training people who have no centre": "BEHRT leaves out the training people who have no centre.",
    "have only one centre": "There is only one centre, so BEHRT's three ways all see the same records.",
    "which can favour local BEHRT": (
        "A patient's centre rests on all their stays, the predicted one too, which can favour local BEHRT."
    ),
}


def noted_cautions(notes: Collection[str]) -> list[str]:
    return [caution for words, caution in CAUTIONS.items() if any(words in note for note in notes)]
