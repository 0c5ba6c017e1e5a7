"""What sampled lives and risks share: the state at the end of known histories, and seeded draws."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from lifecourse.models.delphi.decoding import Decoder
from lifecourse.models.delphi.kernels import exp_
from lifecourse.models.delphi.vocabulary import KNOT, MALE

if TYPE_CHECKING:
    from lifecourse.models.delphi.model import Delphi, Flat

# Far above any rate in the data, and low enough for sums in float32.
_HIGHEST_LOGIT = 30.0


class Start(NamedTuple):
    decoder: Decoder
    can_occur: (
        Tensor  # (people, tokens): 1 for diseases and death not yet seen, and for the published model's `no_event`
    )


def start_futures(
    model: "Delphi", flat: "Flat", people: NDArray[np.int64], dtype: torch.dtype = torch.float32
) -> Start:
    lengths = np.diff(flat.offsets)[people]
    token, age_days = (part.to(model.device) for part in flat.padded(people, lengths))
    can_occur = torch.zeros(token.shape[0], len(model.vocabulary), device=model.device)
    can_occur[:, model.drawn_indices] = 1
    can_occur.scatter_(1, token, 0)
    can_occur *= model.can_have[(token[:, 0] == MALE).long()]
    can_occur[:, KNOT] = model.is_published
    return Start(Decoder.start(model.network, token, age_days, dtype), can_occur)


def rate_ratios(model: "Delphi", features: Tensor) -> Tensor:
    """(rows, tokens): each rate over the base rate; for the published model, the rate itself."""
    # The published model's logits lie near -15, where bfloat16 would be 3% off.
    with torch.autocast(model.device.type, enabled=False):
        return exp_(functional.linear(features.float(), model.head).clamp_max_(_HIGHEST_LOGIT))


def pick(running_rates: Tensor, draw: Tensor) -> Tensor:
    """A token per row, with chances in proportion to the rates whose running sums are given."""
    mark = (running_rates[:, -1] * draw)[:, None]
    return torch.searchsorted(running_rates, mark)[:, 0].clamp_max(running_rates.shape[1] - 1)


def streams(seed: int, draw_key: NDArray[np.uint64], copies: int, device: torch.device) -> Tensor:
    """(people, copies): a key for each future, which does not depend on who else is in the batch."""
    keys = _mixed(torch.from_numpy(draw_key.astype(np.int64)) ^ _mixed(torch.tensor(seed)))
    return _mixed(keys[:, None] ^ torch.arange(copies)).to(device)


def draws(stream: Tensor, turn: Tensor | int, count: int) -> Tensor:
    """(count, rows) numbers strictly between 0 and 1: those of each stream at its turn."""
    places = turn * count + torch.arange(count, device=stream.device)[:, None]
    return (_top_bits(_mixed(stream + places * _signed(0x9E3779B97F4A7C15)), 23) + 0.5) / 2**23


def _mixed(state: Tensor) -> Tensor:
    """SplitMix64 (Steele, Lea and Flood, 2014) in signed integers, which every device has."""
    state = state + _signed(0x9E3779B97F4A7C15)
    state = (state ^ _top_bits(state, 34)) * _signed(0xBF58476D1CE4E5B9)
    state = (state ^ _top_bits(state, 37)) * _signed(0x94D049BB133111EB)
    return state ^ _top_bits(state, 33)


def _top_bits(state: Tensor, bits: int) -> Tensor:
    return (state >> (64 - bits)) & (2**bits - 1)


def _signed(number: int) -> int:
    return number - 2**64
