"""SHAP values averaged over time at risk, by token, outcome and time since the token."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from scipy import sparse

from lifecourse.models.explain.exposure import BAND_END_YEARS, BAND_START_DAYS, BAND_START_YEARS
from lifecourse.models.explain.moments import Moments
from lifecourse.models.explain.shap import Explanation
from lifecourse.models.risk_sets import can_have
from lifecourse.models.tokens import SEXES

_SCHEMA = pa.schema(
    {
        "token": pa.string(),
        "outcome": pa.string(),
        "years_since_low": pa.float64(),
        "years_since_high": pa.float64(),
        "n_people": pa.int64(),
        "rate_ratio": pa.float64(),
        "shap_sd": pa.float64(),
    }
)
_TOKENS_AT_ONCE = 64
# The first band from the days drawn for it, then every band from those of all the time.
_SLOTS = 1 + len(BAND_START_YEARS)
_SLOT_OF_BAND = [0, *range(2, _SLOTS)]


class EffectSums:
    """A person counts for an outcome only while at risk: a model's rate for a disease already seen means nothing."""

    def __init__(self, vocabulary: Sequence[str], outcomes: Sequence[str]) -> None:
        self.vocabulary, self.outcomes = pa.array(vocabulary), pa.array(outcomes)
        # A sex has no ratio for a disease that the other cannot have.
        self._has_ratio = ~np.isin(vocabulary, SEXES)[:, None] | can_have(outcomes).all(axis=0)
        # The people, and their days times the values to the powers 0, 1 and 2.
        self.sums = np.zeros((4, len(vocabulary) * _SLOTS, len(outcomes)))

    def add(self, explained: Explanation, moments: Moments) -> None:
        person = explained.person
        band = np.searchsorted(BAND_START_DAYS, explained.age_days[person] - explained.token_age_days) - 1
        used = np.flatnonzero((band == 0) | (not moments.is_early))
        slot = band[used] + (not moments.is_early)
        cells, cell = np.unique(explained.token[used] * _SLOTS + slot, return_inverse=True)
        members = sparse.csr_array((np.ones(len(cell)), (cell, np.arange(len(cell)))), (len(cells), len(cell)))
        powers, values = moments.days_at_risk[person[used]], explained.values[used]
        powers *= self._has_ratio[explained.token[used]]
        self.sums[0, cells] += members @ (powers > 0)
        for sums in self.sums[1:]:
            sums[cells] += members @ powers
            powers *= values

    def rows(self, by_time: bool) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(_SCHEMA, self._batches(by_time))

    def _batches(self, by_time: bool) -> Iterator[pa.RecordBatch]:
        by_token = self.sums.reshape(4, len(self.vocabulary), _SLOTS, -1)
        for first in range(0, len(self.vocabulary), _TOKENS_AT_ONCE):
            sums = by_token[:, first : first + _TOKENS_AT_ONCE]
            sums = sums[:, :, _SLOT_OF_BAND] if by_time else sums[:, :, 1:].sum(axis=2, keepdims=True)
            token, band, outcome = np.nonzero(sums[0])
            count, days, total, squares = sums[:, token, band, outcome]
            variance = np.maximum(squares / days - (total / days) ** 2, 0) * count / np.maximum(count - 1, 1)
            columns = (
                *(self.vocabulary.take(first + token), self.outcomes.take(outcome)),
                *(pa.array(years, pa.float64()).take(band) for years in (BAND_START_YEARS, BAND_END_YEARS)),
                *(count.astype(np.int64), np.exp(total / days), pa.array(np.sqrt(variance), mask=count < 2)),
            )
            yield pa.record_batch(list(columns), schema=_SCHEMA)
