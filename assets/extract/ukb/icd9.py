"""From UK Biobank's ICD-9 codes, which are WHO's, to ICD-10 categories."""

from functools import cache

import pyarrow as pa

from lifecourse.assets.codes import maps

# Where the American mapping strays from WHO's categories: it takes a leukaemia (207.1) out of the malignant block,
# splits 238.7 by a fifth digit that WHO lacks, and sends 239 to D49, which WHO lacks too.
# fmt: off
_CORRECTIONS = {
    "2071": "C94", "2387": "D47",
    "2390": "D37", "2391": "D38", "2392": "D48", "2393": "D48", "2394": "D41", "2396": "D43", "2397": "D44",
    "2398": "D48", "2399": "D48",
}
# fmt: on


@cache
def icd9_categories() -> pa.Table:
    # A letter in the third place, and D49, are American only.
    pairs = maps.icd9_categories(_CORRECTIONS).items()
    return pa.Table.from_pylist(
        [{"icd9": old, "icd10": new} for old, new in pairs if new[2].isdigit() and new != "D49"]
    )
