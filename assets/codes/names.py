"""Names of diseases and chapters, from the WHO's ICD-10 of 2019."""

import simple_icd_10 as icd

_OWN = {"death": "Death", "cvd": "Cardiovascular disease", "dementia": "Dementia", "CXX": "Cancer of unknown type"}


def _is_category(code: str) -> bool:
    return len(code) == 3 and icd.is_valid_item(code) and icd.is_category(code)


def disease_name(outcome: str) -> str:
    """A code with its title. A code that the WHO does not list, or a study's own outcome, stays as it is."""
    if _is_category(outcome):
        return f"{outcome} {icd.get_description(outcome)}"
    return _OWN.get(outcome, outcome)


def chapter_name(code: str) -> str:
    if not _is_category(code):
        return "Death" if code == "death" else "Other codes"
    chapter = icd.get_ancestors(code)[-1]
    return f"{chapter}. {icd.get_description(chapter)}"
