"""From the cancer register's ICD-9 codes, which are WHO's, to ICD-10 categories."""

from collections import Counter, defaultdict

import pyarrow as pa

from lifecourse.assets.extract.code_tables import icd9_map

# Where the American mapping strays from WHO's categories: it takes a leukaemia (207.1) out of the malignant block,
# splits 238.7 by a fifth digit that WHO lacks, and sends 239 to D49, which WHO lacks too.
# fmt: off
_CORRECTIONS = {
    "2071": "C94", "2387": "D47",
    "2390": "D37", "2391": "D38", "2392": "D48", "2393": "D48", "2394": "D41", "2396": "D43", "2397": "D44",
    "2398": "D48", "2399": "D48",
}
# fmt: on


def icd9_categories() -> pa.Table:
    """WHO's codes often lack the last digit of the American ones, so each beginning of a code has a row too.

    Four digits take the category of most of the codes below them; three digits only one that all of these share.
    """
    below: dict[str, Counter[str]] = defaultdict(Counter)
    for row in icd9_map().to_pylist():
        icd9 = row["icd9"]
        category = _CORRECTIONS.get(icd9[:4], row["icd10"][:3])
        for length in range(3, len(icd9) + 1):
            below[icd9[:length]][category] += 1
    rows = []
    for icd9, categories in below.items():
        category, count = categories.most_common(1)[0]
        is_clear = count == categories.total() if len(icd9) == 3 else 2 * count > categories.total()
        # A letter in the third place, and D49, are American only.
        if is_clear and category[2].isdigit() and category != "D49":
            rows.append({"icd9": icd9, "icd10": category})
    return pa.Table.from_pylist(rows)
