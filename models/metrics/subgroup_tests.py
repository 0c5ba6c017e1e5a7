"""Do subgroups share one AUC? The two tests of Shmatko et al. (Nature, 2025), as published and with a correct size.

The published statistics compare means over different age bands, and take as known a variance estimated from a dozen
cases. Ours are score tests in the manner of Mantel and Haenszel: they compare within bands, under a pooled variance.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lifecourse.models.metrics.ranking import auc_interval

ALPHA = 0.05
MIN_BANDS = 2
MIN_SUBGROUPS = 2
# A variance below this is rounding: every placement in the band is the same.
_NO_VARIANCE = 1e-12

SUBGROUPS_SCHEMA = pa.schema(
    {
        **dict.fromkeys(("grouping_name", "code", "subgroup"), pa.string()),
        "n_cases": pa.int64(),
        "n_bands": pa.int32(),
        **dict.fromkeys(("auc", "ci_low", "ci_high", "auc_difference", "z", "p_value", "p_bonferroni"), pa.float64()),
        "is_outlier": pa.bool_(),
        **dict.fromkeys(("paper_z", "paper_p_bonferroni"), pa.float64()),
        "n_controls": pa.int64(),
    }
)
TESTS_SCHEMA = pa.schema(
    {
        **dict.fromkeys(("grouping_name", "code"), pa.string()),
        **dict.fromkeys(("n_subgroups", "degrees_of_freedom"), pa.int32()),
        **dict.fromkeys(("chi_squared", "p_value", "p_bonferroni"), pa.float64()),
        "subgroups_differ": pa.bool_(),
        **dict.fromkeys(("paper_chi_squared", "paper_p_bonferroni"), pa.float64()),
    }
)


class SubgroupBands(NamedTuple):
    """Each (outcomes, sexes, subgroups, bands), and 0 where a band has too few cases or no control."""

    n_cases: NDArray[np.float64]
    n_controls: NDArray[np.float64]
    auc: NDArray[np.float64]
    auc_variance: NDArray[np.float64]


def subgroup_tests(
    name: str, levels: Sequence[str], outcomes: Sequence[str], bands: SubgroupBands
) -> tuple[pa.Table, pa.Table]:
    """A row for each disease and subgroup, and one for each disease. Each table is one family for Bonferroni."""
    n_bands = (bands.n_cases > 0).sum(axis=(1, 3))
    present = n_bands >= MIN_BANDS
    diseases = np.flatnonzero(present.sum(axis=1) >= MIN_SUBGROUPS)
    if not len(diseases):
        return SUBGROUPS_SCHEMA.empty_table(), TESTS_SCHEMA.empty_table()
    from scipy.special import chdtrc

    present, n_bands, codes = present[diseases], n_bands[diseases], np.array(outcomes)[diseases]
    bands = SubgroupBands(*(values[diseases] * present[:, None, :, None] for values in bands))
    auc = _ratio(bands.auc.sum(axis=(1, 3)), n_bands)
    variance = _ratio(bands.auc_variance.sum(axis=(1, 3)), n_bands**2)
    paper_z = _published_residuals(auc, variance, present)
    paper_chi_squared = (paper_z**2).sum(axis=1)
    difference, z, chi_squared, freedom = _within_bands(bands)

    disease, level = np.nonzero(present)
    p_value = chdtrc(1, z[present] ** 2)
    by_subgroup = [
        *([name] * len(disease), codes[disease], np.array(levels)[level]),
        *(values[present] for values in (bands.n_cases.sum(axis=(1, 3)), n_bands, auc, *auc_interval(auc, variance))),
        *(difference[present], z[present], p_value, _bonferroni(p_value), _bonferroni(p_value) < ALPHA),
        *(paper_z[present], _bonferroni(chdtrc(1, paper_z[present] ** 2))),
        bands.n_controls.max(axis=3).sum(axis=1)[present],
    ]
    p_value, n_subgroups = chdtrc(freedom, chi_squared), present.sum(axis=1)
    by_disease = [
        *([name] * len(codes), codes, n_subgroups, freedom),
        *(chi_squared, p_value, _bonferroni(p_value), _bonferroni(p_value) < ALPHA),
        *(paper_chi_squared, _bonferroni(chdtrc(n_subgroups - 1, paper_chi_squared))),
    ]
    return _table(by_subgroup, SUBGROUPS_SCHEMA), _table(by_disease, TESTS_SCHEMA)


def _published_residuals(auc: NDArray, variance: NDArray, present: NDArray[np.bool_]) -> NDArray[np.float64]:
    """NaN for a disease in which some subgroup has no variance."""
    precision = present / np.where(present & (variance < _NO_VARIANCE), np.nan, np.where(present, variance, 1))
    mean = (precision * auc).sum(axis=1, keepdims=True) / precision.sum(axis=1, keepdims=True)
    return (auc - mean) * np.sqrt(precision)


def _within_bands(bands: SubgroupBands) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Each subgroup's difference from the others and its z; each disease's chi-squared and degrees of freedom."""
    cases, controls, auc, variance = bands

    def over_subgroups(values: NDArray) -> NDArray:
        return values.sum(axis=2, keepdims=True)

    def over_bands(values: NDArray) -> NDArray:
        return values.sum(axis=(1, 3), keepdims=True)

    # From counts alone: weights from DeLong's variance would favour the AUCs that are high by chance.
    weight = _ratio(cases * controls, cases + controls)
    weight *= over_subgroups(weight > 0) > 1
    share = _ratio(weight, over_subgroups(weight))
    residual = auc - over_subgroups(share * auc)

    # The variance of one placement if the subgroups are alike. One that is more scattered than that keeps its own.
    squares = weight * ((cases - 1) * variance + residual**2)
    pooled = _ratio(over_subgroups(squares), over_subgroups(cases) - 1)
    spread = pooled * np.maximum(_ratio(over_bands(weight**2 * variance), over_bands(weight * pooled)), 1)

    # (diseases, sexes, subgroups, subgroups, bands): how each subgroup's score moves with each subgroup's AUC.
    slope = weight[:, :, :, None] * (np.eye(cases.shape[2])[:, :, None] - share[:, :, None])
    from_cases = slope * np.sqrt(_ratio(spread, cases))[:, :, None]
    # A person is a control in several bands, so those errors are taken to add up in full.
    from_controls = (slope * np.sqrt(_ratio(spread, controls))[:, :, None]).sum(axis=4, keepdims=True)
    errors = np.concatenate([from_cases, from_controls], axis=4)
    covariance = np.einsum("dxikb,dxjkb->dij", errors, errors)

    score = (weight * residual).sum(axis=(1, 3))
    information = (weight * (1 - share)).sum(axis=(1, 3))
    score_variance = np.einsum("dii->di", covariance)
    z = np.where(score_variance > _NO_VARIANCE, _ratio(score, np.sqrt(score_variance)), np.nan)
    eigenvalues, axes = np.linalg.eigh(covariance)
    counts = eigenvalues > np.maximum(1e-9 * eigenvalues[:, -1:], _NO_VARIANCE)
    chi_squared = _ratio(np.einsum("di,dij->dj", score, axes) ** 2, eigenvalues * counts).sum(axis=1)
    difference = np.where(information > 0, _ratio(score, information), np.nan)
    return difference, z, np.where(counts.any(axis=1), chi_squared, np.nan), counts.sum(axis=1)


def _ratio(above: NDArray, below: NDArray) -> NDArray[np.float64]:
    """0 where there is nothing to divide by."""
    return above / np.where(below > 0, below, np.inf)


def _bonferroni(p_value: NDArray) -> NDArray[np.float64]:
    return np.minimum(p_value * np.isfinite(p_value).sum(), 1)


def _table(columns: Sequence, schema: pa.Schema) -> pa.Table:
    return pa.table([pa.array(column, from_pandas=True) for column in columns], schema.names).cast(schema)
