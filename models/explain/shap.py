"""SHAP values of Delphi's log rates, with the masking of Shmatko et al. (Nature, 2025).

A masked event becomes `no_event` at the same age, and a masked sex becomes the other sex.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from lifecourse.models.delphi.base_rates import BaseRates
from lifecourse.models.delphi.devices import in_pieces_that_fit
from lifecourse.models.delphi.model import Delphi, Flat
from lifecourse.models.delphi.vocabulary import FEMALE, KNOT, MALE, PADDING
from lifecourse.models.explain.masked import MaskedFeatures
from lifecourse.models.explain.partition import Masks, all_orders, drawn_orders, masks_of
from lifecourse.models.histories import Histories, keep_tokens
from lifecourse.models.records import ragged_rows
from lifecourse.models.risk_sets import can_have
from lifecourse.models.scoring import LOWEST_RATE
from lifecourse.models.tokens import DEATH
from lifecourse.models.workers import Map

# Masks times positions in one pass.
_SLOTS_AT_ONCE = {"cpu": 2**15, "cuda": 2**19}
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
def explain(
    model: Delphi,
    histories: Histories,
    age_days: NDArray[np.float32],
    draws: NDArray[np.float64] | None = None,
    within_days: float = math.inf,
    map_passes: Map = map,
) -> Explanation:
    """Explain `model.log_hazards` at one age a person, by which the whole history is known. Records are left out.

    With `draws`, the values are estimated from `drawn_orders`. Only the tokens of the last `within_days` get one.
    """
    age_days = np.asarray(age_days, dtype=np.float32)
    flat = asked_at(model, histories, age_days)
    is_event, lengths = flat.token > KNOT, np.diff(flat.offsets)
    is_wanted = is_event & (age_days.repeat(lengths) - flat.age_days <= within_days)
    firsts, offsets = (np.concatenate([[0], np.cumsum(flags)])[flat.offsets] for flags in (is_event, is_wanted))
    counts, n_wanted, is_wanted_event = np.diff(firsts), np.diff(offsets), is_wanted[is_event]
    values = np.empty((offsets[-1], len(model.outcomes)), dtype=np.float32)
    masked = np.empty((len(histories), len(model.outcomes)), dtype=np.float32)
    network, head = MaskedFeatures(model.network), model.head[model.outcome_indices].T

    def orders_of(people: NDArray[np.int64]) -> NDArray[np.int64]:
        n_tokens = int(counts[people[0]])
        if draws is None:
            return all_orders(n_tokens)[None].repeat(len(people), axis=0)
        return drawn_orders(n_tokens, draws[people])

    @torch.inference_mode()
    def explain_alike(people: NDArray[np.int64]) -> None:
        masks = masks_of(orders_of(people), is_wanted_event[firsts[people, None] + np.arange(counts[people[0]])])
        token, ages = (part.to(model.device) for part in _padded_on_the_left(flat, people))
        features = _features_of_masks(network, token, ages, masks)
        before, after, hiding_all = (
            torch.from_numpy(rows).to(model.device)
            for rows in (masks.before, masks.after, np.searchsorted(masks.person, np.arange(len(people))))
        )
        # The head is linear, so it is applied to each token's share and not to each mask.
        shares = (functional.embedding(after, features) - functional.embedding(before, features)).mean(1)
        values[ragged_rows(offsets, people)[1]] = (shares @ head).cpu().numpy()
        masked[people] = (features[hiding_all] @ head).cpu().numpy()

    passes = []
    for n_tokens in np.unique(counts)[::-1]:
        alike = np.flatnonzero(counts == n_tokens)
        alike = alike[np.argsort(lengths[alike], kind="stable")]
        slots = orders_of(alike[:1]).shape[1] * (n_wanted[alike].mean() + 1) * lengths[alike].max()
        share_of_a_pass = min(1, slots / _SLOTS_AT_ONCE[model.device.type])
        passes += np.array_split(alike, math.ceil(len(alike) * share_of_a_pass))
    list(map_passes(explain_alike, passes))

    if model.base:
        sexes = (histories.sex, 1 - histories.sex)
        own, other = (_log_base_rates(model, model.base, sex, age_days, histories.birth_day) for sex in sexes)
        has_sex = n_wanted == counts
        values[offsets[:-1][has_sex]] += (own - other)[has_sex]
        masked += other
    is_at_risk, outcome = can_have(model.outcomes)[histories.sex], histories.indices_in(model.outcomes)
    is_at_risk[histories.person[outcome >= 0], outcome[outcome >= 0]] = False
    return Explanation(offsets, flat.token[is_wanted], flat.age_days[is_wanted], values, age_days, masked, is_at_risk)


def _padded_on_the_left(flat: Flat, people: NDArray[np.int64]) -> tuple[Tensor, Tensor]:
    first, stop = flat.offsets[people, None], flat.offsets[people + 1, None]
    index = stop + np.arange(-(stop - first).max(), 0)
    is_token, index = index >= first, np.maximum(index, first)
    return torch.from_numpy(np.where(is_token, flat.token[index], PADDING)), torch.from_numpy(flat.age_days[index])


def _features_of_masks(network: MaskedFeatures, token: Tensor, age_days: Tensor, masks: Masks) -> Tensor:
    """(masks, features)"""
    person, is_shown = (torch.from_numpy(part).to(token.device) for part in (masks.person, masks.is_shown))
    is_event = token > KNOT
    event = (is_event.cumsum(1) - 1).clamp_min(0)
    is_sex = (token == FEMALE) | (token == MALE)
    hidden = torch.where(is_sex, FEMALE + MALE - token, token.masked_fill(is_event, KNOT))
    copies = torch.where(is_shown.gather(1, event[person]), token[person], hidden[person])
    at_once = min(max(1, _SLOTS_AT_ONCE[token.device.type] // token.shape[1]), _MOST_COPIES)

    def features(size: int) -> Tensor:
        parts = zip(copies.split(size), person.split(size), strict=True)
        return torch.cat([network.last_features(*part, age_days) for part in parts])

    return in_pieces_that_fit(features, at_once)


def _log_base_rates(model: Delphi, base: BaseRates, *people: NDArray) -> NDArray:
    rates = base(*(torch.tensor(part, device=model.device) for part in people))
    return rates[:, model.outcome_indices].clamp_min(LOWEST_RATE).log().cpu().numpy()
