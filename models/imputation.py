"""Multiple imputation by chained equations, with predictive mean matching.

The method is that of statsmodels' `MICEData`, which cannot hold people out of its fits and rebuilds every design matrix
from a formula. Here the cross-products are kept up to date instead, so a fit costs the same for any number of people.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

N_DONORS = 5  # as in R's mice, like the number of cycles
# In standard deviations. It shuffles donors of equal prediction, or the same few would serve a whole group.
_TIE_BREAK = 1e-9
_RANK_TOLERANCE = 1e-11


def imputations(
    values: Floats, is_train: NDArray[np.bool_], *, copies: int = 5, seed: int = 0, cycles: int = 5
) -> Iterator[Floats]:
    """Completed copies of a (people, columns) array with NaN for what is missing.

    Only the rows of `is_train` are fitted and give values, so none of them depends on a held-out row.
    A column with no value among them is left as it is.
    """
    usable = np.flatnonzero(~np.isnan(values[is_train]).all(axis=0))
    is_complete = not np.isnan(values)[:, usable].any()
    for stream in np.random.SeedSequence(seed).spawn(copies):
        completed = np.array(values, dtype=np.float64, order="F")
        if not is_complete:
            _run_chain(completed, usable, is_train, cycles, stream)
        yield completed


class _Rows:
    """The training or the held-out rows, standardised, with a column of ones last and random numbers of their own."""

    def __init__(
        self, values: Floats, rows: NDArray[np.intp], usable: NDArray[np.intp], rng: np.random.Generator
    ) -> None:
        self.rng, self.rows = rng, rows
        self.design = np.ones((len(rows), len(usable) + 1), order="F")
        for j, column in enumerate(usable):
            self.design[:, j] = values[rows, column]
        self.gaps = [np.flatnonzero(np.isnan(column)) for column in self.design.T[:-1]]


def _run_chain(
    values: Floats, usable: NDArray[np.intp], is_train: NDArray[np.bool_], cycles: int, stream: np.random.SeedSequence
) -> None:
    """Fill `values` in place."""
    train_rng, held_out_rng, *column_rngs = map(np.random.default_rng, stream.spawn(2 + len(usable)))
    train = _Rows(values, np.flatnonzero(is_train), usable, train_rng)
    parts = (train, _Rows(values, np.flatnonzero(~is_train), usable, held_out_rng))

    donors = {}
    for j in range(len(usable)):
        seen = np.flatnonzero(~np.isnan(train.design[:, j]))
        centre, spread = train.design[seen, j].mean(), train.design[seen, j].std() or 1.0
        for part in parts:
            part.design[:, j] = (part.design[:, j] - centre) / spread
            part.design[part.gaps[j], j] = train.design[part.rng.choice(seen, len(part.gaps[j])), j]
        if any(len(part.gaps[j]) for part in parts):
            donors[j] = seen

    products = train.design.T @ train.design
    for j in sorted(donors, key=lambda j: len(train.gaps[j])) * cycles:
        seen, rng, lacking = donors[j], column_rngs[j], train.design[train.gaps[j]]
        coefficients = _draw_coefficients(products - lacking.T @ lacking, j, len(seen), rng)
        predicted = (train.design @ coefficients)[seen] + rng.normal(0, _TIE_BREAK, len(seen))
        order = np.argsort(predicted)
        ascending = predicted[order]
        for part in parts:
            gaps = part.gaps[j]
            chosen = seen[order[_match(ascending, part.design[gaps] @ coefficients, part.rng)]]
            part.design[gaps, j] = train.design[chosen, j]
            values[part.rows[gaps], usable[j]] = values[train.rows[chosen], usable[j]]
        if len(lacking):
            products[j] = products[:, j] = train.design[:, j] @ train.design


def _draw_coefficients(products: Floats, target: int, n_rows: int, rng: np.random.Generator) -> Floats:
    """Regress one column on the others, and draw from the estimate's sampling distribution. Its own weight is 0."""
    from statsmodels.regression.linear_model import OLS

    others = np.arange(len(products)) != target
    # In principal components, predictors that are constant or repeat each other drop out.
    sizes, axes = np.linalg.eigh(products[np.ix_(others, others)])
    kept = sizes > _RANK_TOLERANCE * sizes[-1]
    lengths, axes = np.sqrt(sizes[kept]), axes[:, kept]
    explained = axes.T @ products[others, target] / lengths
    unexplained = np.sqrt(max(0.0, products[target, target] - explained @ explained))

    # These few rows have the same cross-products as all the people, and so the same fit.
    model = OLS(
        np.append(explained, unexplained), np.vstack([np.diag(lengths), np.zeros(len(lengths))]), hasconst=False
    )
    model.df_resid = max(1, n_rows - len(lengths))
    fit = model.fit()
    coefficients = np.zeros(len(products))
    # Drawn by column and then turned, so that it does not matter which way a library points the axes.
    coefficients[others] = axes @ (fit.params + fit.bse * (rng.standard_normal(len(axes)) @ axes))
    return coefficients


def _match(ascending: Floats, wanted: Floats, rng: np.random.Generator) -> NDArray[np.intp]:
    """For each wanted value, the place of one of the nearest few, at random."""
    n_donors = min(N_DONORS, len(ascending))
    wanted = wanted + rng.normal(0, _TIE_BREAK, len(wanted))
    # The nearest are neighbours. Their run moves on by one wherever its first is as far away as the one after its last.
    turns = (ascending[:-n_donors] + ascending[n_donors:]) / 2
    return np.searchsorted(turns, wanted) + rng.integers(n_donors, size=len(wanted))
