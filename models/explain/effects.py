"""SHAP values averaged over people, by token, outcome and time since the token."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from scipy import sparse

from lifecourse.models.explain.bands import BAND_END_YEARS, BAND_START_DAYS, BAND_START_YEARS
from lifecourse.models.explain.shap import Explanation

_SCHEMA = pa.schema(
    {
        "token": pa.string(),
        "outcome": pa.string(),
        "years_since_low": pa.int32(),
        "years_since_high": pa.int32(),
        "n_people": pa.int64(),
        "rate_ratio": pa.float64(),
        "shap_sd": pa.float64(),
    }
)
_TOKENS_AT_ONCE = 64


class EffectSums:
    """A person counts for an outcome only while free of it: a model's rate for a disease already seen means nothing."""

    def __init__(self, vocabulary: Sequence[str], outcomes: Sequence[str]) -> None:
        self.vocabulary, self.outcomes = pa.array(vocabulary), pa.array(outcomes)
        # Of the values to the powers 0, 1 and 2.
        self.sums = np.zeros((3, len(vocabulary) * len(BAND_START_YEARS), len(outcomes)))

    def add(self, explained: Explanation) -> None:
        person = explained.person
        band = np.searchsorted(BAND_START_DAYS, explained.age_days[person] - explained.token_age_days, "right") - 1
        cells, cell = np.unique(explained.token * len(BAND_START_YEARS) + band, return_inverse=True)
        members = sparse.csr_array((np.ones(len(cell)), (cell, np.arange(len(cell)))))
        powers = explained.is_at_risk[person].astype(np.float64)
        for sums in self.sums:
            sums[cells] += members @ powers
            powers *= explained.values

    def rows(self, by_time: bool) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(_SCHEMA, self._batches(by_time))

    def _batches(self, by_time: bool) -> Iterator[pa.RecordBatch]:
        by_token = self.sums.reshape(3, len(self.vocabulary), len(BAND_START_YEARS), -1)
        for first in range(0, len(self.vocabulary), _TOKENS_AT_ONCE):
            sums = by_token[:, first : first + _TOKENS_AT_ONCE]
            sums = sums if by_time else sums.sum(axis=2, keepdims=True)
            token, band, outcome = np.nonzero(sums[0])
            count, total, squares = sums[:, token, band, outcome]
            variance = np.maximum(squares - total**2 / count, 0) / np.maximum(count - 1, 1)
            columns = (
                *(self.vocabulary.take(first + token), self.outcomes.take(outcome)),
                *(pa.array(years, pa.int32()).take(band) for years in (BAND_START_YEARS, BAND_END_YEARS)),
                *(count.astype(np.int64), np.exp(total / count), pa.array(np.sqrt(variance), mask=count < 2)),
            )
            yield pa.record_batch(list(columns), schema=_SCHEMA)
