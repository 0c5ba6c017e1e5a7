"""The disease groups that BEHRT knows. They come from public lists, so sites agree on them without sharing records."""

from functools import cache
from typing import Literal

from lifecourse.assets.codes.maps import ccs_rows, ccsr_groups, who_categories

Grouping = Literal["ccs", "ccsr", "icd10_blocks"]


@cache
def groups_of(grouping: Grouping) -> dict[str, str]:
    """Each group's name, in a fixed order."""
    names = {"ccs": _ccs_names, "ccsr": _ccsr_names, "icd10_blocks": _block_names}[grouping]()
    return {group: names[group] for group in sorted(names, key=lambda group: (len(group), group))}


def _ccs_names() -> dict[str, str]:
    return {group: name for _, group, name in ccs_rows()}


def _ccsr_names() -> dict[str, str]:
    """The package that carries CCSR has no titles."""
    return {group: group for group in ccsr_groups()["code_group"].unique().to_pylist()}


def _block_names() -> dict[str, str]:
    """The narrowest blocks of WHO's ICD-10, 2019, such as I20-I25."""
    import simple_icd_10 as who

    categories = who_categories()["code"].to_pylist()
    return {block: who.get_description(block) for block in {who.get_parent(code) for code in categories}}
