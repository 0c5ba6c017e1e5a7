"""The Charlson and Elixhauser indices, with the ICD-10 lists of Quan et al. (Med Care 2005;43:1130-1139).

A set of groups is a whole number with one bit for each row of the index's table.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lifecourse.models.scores.coefficients import Floats, check_choice, table_rows

_MODES = ("expand", "exact")


def charlson(table: pl.DataFrame, *, mode: str = "expand", weights: str = "original", hierarchy: bool = True) -> Floats:
    """The Charlson index of the column `codes`, with the `original` or `quan` weights and no points for age."""
    check_choice("weights", weights, ("original", "quan"))
    return points("charlson", groups_of_people("charlson", table, mode), weights, hierarchy)


def elixhauser(table: pl.DataFrame, *, mode: str = "expand", hierarchy: bool = True) -> Floats:
    """The Elixhauser index of the column `codes`, with van Walraven's weights. It can be negative."""
    return points("elixhauser", groups_of_people("elixhauser", table, mode), "van_walraven", hierarchy)


def groups_of_codes(index: str, codes: pl.Series, mode: str) -> pl.Series:
    """In the mode `expand`, a three-character code stands for all the codes below it."""
    check_choice("mode", mode, _MODES)
    code = pl.col("code")
    bits = []
    for bit, group in enumerate(table_rows(index)):
        prefixes = group["prefixes"].split()
        matches = code.str.contains(f"^(?:{'|'.join(prefixes)})")
        if mode == "expand":
            matches |= code.is_in([prefix[:3] for prefix in prefixes])
        bits.append(matches.cast(pl.Int64) * (1 << bit))
    tidy = codes.str.to_uppercase().str.replace_all("[^A-Z0-9]", "").to_frame("code")
    return tidy.select(pl.sum_horizontal(bits).alias(index)).to_series()


def groups_of_people(index: str, table: pl.DataFrame, mode: str) -> NDArray[np.int64]:
    """`codes` holds lists, or texts with spaces, commas, semicolons or bars between the codes."""
    if "codes" not in table.columns:
        raise ValueError(f"{index}: the frame has no column codes")
    codes = table["codes"]
    lists = codes if codes.dtype == pl.List else codes.cast(pl.String).str.extract_all(r"[^\s,;|]+")
    pairs = lists.cast(pl.List(pl.String)).to_frame("code").with_row_index("row").explode("code").drop_nulls()
    distinct = pairs["code"].unique()
    pairs = pairs.join(pl.DataFrame([distinct, groups_of_codes(index, distinct, mode)]), on="code")
    groups = np.zeros(len(table), np.int64)
    np.bitwise_or.at(groups, pairs["row"].to_numpy(), pairs[index].to_numpy())
    return groups


def points(index: str, groups: NDArray[np.int64], weights: str, hierarchy: bool) -> Floats:
    """With the hierarchy, the milder form of a disease does not count beside the more severe."""
    rows = table_rows(index)
    has = {row["group"]: (groups & (1 << bit)) != 0 for bit, row in enumerate(rows)}
    total = np.zeros(len(groups))
    for row in rows:
        counts = has[row["group"]]
        if hierarchy and row["overridden_by"]:
            counts = counts & ~has[row["overridden_by"]]
        total += float(row[f"weight_{weights}"]) * counts
    return total
