"""SHAP values of Delphi's log rates, with the masking of Shmatko et al. (Nature, 2025).

A masked event becomes `no_event` at the same age, and a masked sex becomes the other sex.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lifecourse.models.delphi.base_rates import BaseRates
from lifecourse.models.delphi.devices import in_pieces_that_fit
from lifecourse.models.delphi.model import Delphi, Flat
from lifecourse.models.delphi.vocabulary import FEMALE, KNOT, MALE, PADDING
from lifecourse.models.explain.masked import MaskedFeatures
from lifecourse.models.explain.partition import scheme
from lifecourse.models.histories import Histories, keep_tokens
from lifecourse.models.risk_sets import can_have
from lifecourse.models.scoring import LOWEST_RATE
from lifecourse.models.tokens import DEATH

# Masks times positions in one pass.
_SLOTS_AT_ONCE = {"cpu": 2**13, "cuda": 2**19}
# Some CUDA attention kernels take no larger batch.
_MOST_COPIES = 2**16 - 1


@dataclass(frozen=True)
class Explanation:
    """Of the tokens that the model knows. Person i has the tokens from offsets[i] to offsets[i + 1]."""

    offsets: NDArray[np.int64]
    token: NDArray[np.int64]  # (tokens,): places in the model's vocabulary
    token_age_days: NDArray[np.float32]  # (tokens,)
    values: NDArray[np.float32]  # (tokens, outcomes): a person's sum to their log rate less the masked one
    age_days: NDArray[np.float32]  # (people,)
    masked_log_rates: NDArray[np.float32]  # (people, outcomes): per day, with every token masked
    is_at_risk: NDArray[np.bool_]  # (people, outcomes): whether the person can have the outcome, and has not

    @property
    def person(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(len(self.age_days)), np.diff(self.offsets))

    def with_last_token(self, token: int, values: NDArray[np.float32]) -> "Explanation":
        """One more for everybody, at the age explained, with values of (people, outcomes)."""
        ends = self.offsets[1:]
        return replace(
            self,
            offsets=self.offsets + np.arange(len(self.offsets)),
            token=np.insert(self.token, ends, token),
            token_age_days=np.insert(self.token_age_days, ends, self.age_days),
            values=np.insert(self.values, ends, values, axis=0),
        )


def before_death(histories: Histories) -> Histories:
    """Without death and what became known on its day, which the rate of death on that day cannot rest on."""
    person, is_death = histories.person, histories.indices_in([DEATH]) == 0
    death_age_days = np.full(len(histories), np.inf)
    death_age_days[person[is_death]] = histories.age_days[is_death]
    is_kept = histories.known_age_days < death_age_days[person]
    is_kept[histories.offsets[:-1]] = True
    return keep_tokens(histories, is_kept)


def asked_at(model: Delphi, histories: Histories, age_days: NDArray[np.float32]) -> Flat:
    """The tokens that the model reads, such that the last position has the rates at that age."""
    flat = model.up_to(histories, age_days)
    if model.is_published:
        return flat
    ends, offsets = flat.offsets[1:], flat.offsets + np.arange(len(flat.offsets))
    return Flat(offsets, np.insert(flat.token, ends, KNOT), np.insert(flat.age_days, ends, age_days))


@torch.inference_mode()
def explain(model: Delphi, histories: Histories, age_days: NDArray[np.float32]) -> Explanation:
    """Explain `model.log_hazards` at one age a person, by which the whole history is known. Records are left out."""
    age_days = np.asarray(age_days, dtype=np.float32)
    flat = asked_at(model, histories, age_days)
    is_event = flat.token > KNOT
    offsets = np.concatenate([[0], np.cumsum(is_event)])[flat.offsets]
    counts, lengths = np.diff(offsets), np.diff(flat.offsets)
    values = np.empty((offsets[-1], len(model.outcomes)), dtype=np.float32)
    masked = np.empty((len(histories), len(model.outcomes)), dtype=np.float32)
    network, head = MaskedFeatures(model.network), model.head[model.outcome_indices].T

    for n_tokens in np.unique(counts).tolist():
        is_shown, weights = (torch.tensor(part, device=model.device) for part in scheme(n_tokens))
        alike = np.flatnonzero(counts == n_tokens)
        alike = alike[np.argsort(lengths[alike], kind="stable")]
        at_once = max(1, _SLOTS_AT_ONCE[model.device.type] // (len(is_shown) * int(lengths[alike].max())))
        for people in np.split(alike, range(at_once, len(alike), at_once)):
            token, ages = (part.to(model.device) for part in _padded_on_the_left(flat, people))
            features = _features_of_masks(network, token, ages, is_shown)
            # The head is linear, so it is applied to each token's share and not to each mask.
            shares = weights @ (features - features[:, :1]) @ head
            values[offsets[people, None] + np.arange(n_tokens)] = shares.cpu().numpy()
            masked[people] = (features[:, 0] @ head).cpu().numpy()

    if model.base:
        sexes = (histories.sex, 1 - histories.sex)
        own, other = (_log_base_rates(model, model.base, sex, age_days, histories.birth_day) for sex in sexes)
        values[offsets[:-1]] += own - other
        masked += other
    is_at_risk, outcome = can_have(model.outcomes)[histories.sex], histories.indices_in(model.outcomes)
    is_at_risk[histories.person[outcome >= 0], outcome[outcome >= 0]] = False
    return Explanation(offsets, flat.token[is_event], flat.age_days[is_event], values, age_days, masked, is_at_risk)


def _padded_on_the_left(flat: Flat, people: NDArray[np.int64]) -> tuple[Tensor, Tensor]:
    first, stop = flat.offsets[people, None], flat.offsets[people + 1, None]
    index = stop + np.arange(-(stop - first).max(), 0)
    is_token, index = index >= first, np.maximum(index, first)
    return torch.from_numpy(np.where(is_token, flat.token[index], PADDING)), torch.from_numpy(flat.age_days[index])


def _features_of_masks(network: MaskedFeatures, token: Tensor, age_days: Tensor, is_shown: Tensor) -> Tensor:
    """(people, masks, features)"""
    is_event = token > KNOT
    event = (is_event.cumsum(1) - 1).clamp_min(0)
    is_sex = (token == FEMALE) | (token == MALE)
    hidden = torch.where(is_sex, FEMALE + MALE - token, token.masked_fill(is_event, KNOT))
    copies = torch.where(is_shown[:, event].transpose(0, 1), token[:, None], hidden[:, None]).flatten(0, 1)
    person = torch.arange(len(token), device=token.device).repeat_interleave(len(is_shown))
    at_once = min(max(1, _SLOTS_AT_ONCE[token.device.type] // token.shape[1]), _MOST_COPIES)

    def features(size: int) -> Tensor:
        parts = zip(copies.split(size), person.split(size), strict=True)
        return torch.cat([network.last_features(*part, age_days) for part in parts]).unflatten(0, (len(token), -1))

    return in_pieces_that_fit(features, at_once)


def _log_base_rates(model: Delphi, base: BaseRates, *people: NDArray) -> NDArray:
    rates = base(*(torch.tensor(part, device=model.device) for part in people))
    return rates[:, model.outcome_indices].clamp_min(LOWEST_RATE).log().cpu().numpy()
