"""Clinical scores. Each takes a Polars frame and returns an array with one value per row, NaN where it is missing.

None is for clinical use. `tables/SOURCES.txt` has the citations and licences.
"""

from lifecourse.models.scores.comorbidity import charlson, elixhauser
from lifecourse.models.scores.framingham_2008 import framingham
from lifecourse.models.scores.kidney import egfr
from lifecourse.models.scores.prevent_2024 import prevent
from lifecourse.models.scores.qrisk3_2017 import QRISK3_DISCLAIMER, qrisk3
from lifecourse.models.scores.score2_2021 import score2
from lifecourse.models.scores.ukbdrs_2023 import ukbdrs

__all__ = [
    "QRISK3_DISCLAIMER",
    "charlson",
    "egfr",
    "elixhauser",
    "framingham",
    "prevent",
    "qrisk3",
    "score2",
    "ukbdrs",
]
