"""SHAP values averaged over time at risk, by token, outcome and time since the token."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from scipy import sparse

from lifecourse.models.delphi.model import Delphi
from lifecourse.models.explain.exposure import BAND_END_YEARS, BAND_START_DAYS, BAND_START_YEARS
from lifecourse.models.explain.moments import FIRST_WEEKS_DAYS, Moments, draw_moments
from lifecourse.models.explain.shap import Explanation, explain
from lifecourse.models.histories import Histories
from lifecourse.models.knots import uniform_draws
from lifecourse.models.risk_sets import can_have
from lifecourse.models.tokens import SEXES
from lifecourse.models.workers import Map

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
_VALUES_AT_ONCE = 2**17  # few enough for a CPU's cache
# The first band from the days drawn for it, then every band from those of all the time.
_SLOTS = 1 + len(BAND_START_YEARS)
_SLOT_OF_BAND = [0, *range(2, _SLOTS)]


class EffectSums:
    """A person counts for an outcome only while at risk: a model's rate for a disease already seen means nothing."""

    def __init__(self, model: Delphi) -> None:
        self._model, self.vocabulary, self.outcomes = model, pa.array(model.vocabulary), pa.array(model.outcomes)
        # A sex has no ratio for a disease that the other cannot have.
        self._has_ratio = ~np.isin(model.vocabulary, SEXES)[:, None] | can_have(model.outcomes).all(axis=0)
        # The people, and their days times the values to the powers 0, 1 and 2.
        self.sums = np.zeros((4, len(model.vocabulary) * _SLOTS, len(model.outcomes)))

    def add_people(self, people: Histories, seed: int, map_passes: Map = map) -> None:
        for moments in draw_moments(people, self._model.outcomes, seed):
            draws = uniform_draws(seed + 2, moments.known.draw_key, moments.is_early)
            within_days = FIRST_WEEKS_DAYS if moments.is_early else math.inf
            self.add(explain(self._model, moments.known, moments.age_days, draws, within_days, map_passes), moments)

    def add(self, explained: Explanation, moments: Moments) -> None:
        """For the early moments, only the tokens of the first band are explained."""
        person = explained.person
        slot = np.searchsorted(BAND_START_DAYS, explained.age_days[person] - explained.token_age_days)
        cell_of = explained.token * _SLOTS + (0 if moments.is_early else slot)
        at_once = max(1, _VALUES_AT_ONCE // len(self.outcomes))
        for rows in np.split(cell_of.argsort(kind="stable"), range(at_once, len(person), at_once)):
            cells, cell = np.unique(cell_of[rows], return_inverse=True)
            members = sparse.csc_array((np.ones(len(rows)), cell, np.arange(len(rows) + 1)), (len(cells), len(rows)))
            days, values = moments.days_at_risk[person[rows]], explained.values[rows]
            weighted = days * values
            for sums, terms in zip(self.sums, (days > 0, days, weighted, weighted * values), strict=True):
                sums[cells] += members @ terms

    def rows(self, by_time: bool) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(_SCHEMA, self._batches(by_time))

    def _batches(self, by_time: bool) -> Iterator[pa.RecordBatch]:
        by_token = self.sums.reshape(4, len(self.vocabulary), _SLOTS, -1)
        for first in range(0, len(self.vocabulary), _TOKENS_AT_ONCE):
            sums = by_token[:, first : first + _TOKENS_AT_ONCE]
            sums = sums[:, :, _SLOT_OF_BAND] if by_time else sums[:, :, 1:].sum(axis=2, keepdims=True)
            token, band, outcome = np.nonzero(sums[0] * self._has_ratio[first : first + _TOKENS_AT_ONCE, None])
            count, days, total, squares = sums[:, token, band, outcome]
            variance = np.maximum(squares / days - (total / days) ** 2, 0) * count / np.maximum(count - 1, 1)
            columns = (
                *(self.vocabulary.take(first + token), self.outcomes.take(outcome)),
                *(pa.array(years, pa.float64()).take(band) for years in (BAND_START_YEARS, BAND_END_YEARS)),
                *(count.astype(np.int64), np.exp(total / days), pa.array(np.sqrt(variance), mask=count < 2)),
            )
            yield pa.record_batch(list(columns), schema=_SCHEMA)
