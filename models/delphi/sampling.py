"""Lives drawn from a model, under the likelihood that it was trained with."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from lifecourse.models.delphi.base_rates import BEFORE_ENTRY, FOLLOWED, WASHOUT
from lifecourse.models.delphi.decoding import rows_that_fit
from lifecourse.models.delphi.devices import has_bf16, precision
from lifecourse.models.delphi.futures import Start, draws, pick, rate_ratios, start_futures, streams
from lifecourse.models.delphi.vocabulary import KNOT
from lifecourse.models.histories import DAYS_PER_YEAR, Histories, with_tokens
from lifecourse.models.risk_sets import eve_of_records
from lifecourse.models.tokens import DEATH, OUTCOME_GROUPS, SEXES

if TYPE_CHECKING:
    from lifecourse.models.delphi.model import Delphi

_USUAL_NEW_TOKENS = 32
# Finished lives are dropped once only this share is left.
_COMPACT_BELOW = 0.95
# A step is so many days and this many times the time since the last token, up to the longest.
_FIRST_STEP_DAYS, _STEP_GROWTH, _LONGEST_STEP_DAYS = 15.0, 2.0, 2 * DAYS_PER_YEAR


class _People(NamedTuple):
    sex: Tensor  # (people,), as are the next three
    birth_day: Tensor
    entry_days: Tensor
    until_days: Tensor
    stays: Tensor  # see `stays_of`
    stream: Tensor  # (people,)


def stays_of(histories: Histories) -> NDArray[np.float32]:
    """(people, stays, 3): the ages of leaving, of arriving, and at the end of the wash-out. Spare rows are infinite.

    The first stay is the start of records, which nobody leaves for.
    """
    counts = np.diff(histories.absence_offsets)
    stays = np.full((len(histories), 1 + counts.max(initial=0), 3), np.inf, dtype=np.float32)
    stays[:, 0, :2], stays[:, 0, 2] = eve_of_records(histories)[:, None], histories.washout_end_age_days
    stays[:, 1:][np.arange(stays.shape[1] - 1) < counts[:, None]] = histories.absence_age_days
    return stays


def newborns(sex: NDArray[np.integer]) -> Histories:
    """People who have only their sex token. `sex` is 0 for female and 1 for male."""
    n, zeros = len(sex), np.zeros(len(sex), dtype=np.float32)
    ends = np.zeros((n, len(OUTCOME_GROUPS)), dtype=np.float32)
    keys = np.arange(n, dtype=np.uint64)
    return Histories.of(SEXES, np.arange(n + 1), np.asarray(sex, dtype=np.int32), zeros, zeros, zeros, ends, keys)


@torch.inference_mode()
def sample(
    model: "Delphi", histories: Histories, age_days: NDArray[np.float32], until_days: ArrayLike, seed: int
) -> Histories:
    """`until_days` is one age for all, or one each.

    As in the data, nobody dies before entry, nothing happens during an absence, and a wash-out has its pile-up.
    """
    until = np.broadcast_to(until_days, len(histories)).astype(np.float32)
    device, bf16 = model.device, model.device.type == "cuda" and has_bf16(model.device)
    is_dead = np.zeros(len(histories), dtype=bool)
    is_dead[histories.person[histories.indices_in([DEATH]) == 0]] = True
    flat, stays = model.up_to(histories, age_days), stays_of(histories)
    if model.description.get("settings", {}).get("outcomes_from") == "entry":
        # Such a model was trained as if the wash-out lasted until entry.
        stays[:, 0, 2] = np.maximum(stays[:, 0, 2], histories.entry_age_days)
    lengths = np.diff(flat.offsets)
    waiting = np.flatnonzero(~is_dead & (age_days < until))
    waiting = waiting[np.argsort(-lengths[waiting], kind="stable")]
    found = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32))]
    while len(waiting):
        fit = rows_that_fit(model.network, int(lengths[waiting[0]]) + _USUAL_NEW_TOKENS, device)
        people, waiting = np.split(waiting, [fit])
        parts = (age_days, histories.sex, histories.birth_day, histories.entry_age_days, until, stays)
        age, *facts = (torch.from_numpy(part[people]).to(device) for part in parts)
        drawn = _People(*facts, stream=streams(seed, histories.draw_key[people], 1, device)[:, 0])  # type: ignore[misc]
        with precision(device, bf16):
            start = start_futures(model, flat, people, torch.bfloat16 if bf16 else torch.float32)
            rows, token, ages = (part.cpu().numpy() for part in _live(model, start, drawn, age))
        found.append((people[rows], token, ages))
    person, token, ages = (np.concatenate(parts) for parts in zip(*found, strict=True))

    ends = np.where(is_dead, histories.age_days[histories.offsets[1:] - 1], np.maximum(age_days, until))
    dies = token == model.indices[DEATH]
    ends[person[dies]] = ages[dies]
    lives = with_tokens(histories, person, model.vocabulary, token, ages)
    return replace(lives, end_age_days=np.repeat(ends.astype(np.float32)[:, None], len(OUTCOME_GROUPS), axis=1))


def _live(model: "Delphi", start: Start, people: _People, age_days: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The row, token and age of every event, in the order drawn.

    The smallest of many exponential waits is one wait at the total rate, and a token picked by its share. Lives move in
    steps that grow with the time since their last token. A step has the rates of a random day within it.
    """
    (decoder, can_occur), death = start, model.indices[DEATH]
    rows = torch.arange(len(age_days), device=age_days.device)
    is_alive, events, turn = torch.ones_like(rows, dtype=torch.bool), [], 0
    while True:
        turn += 1
        time_draw, token_draw, probe = draws(people.stream, turn, 3)
        step_end = _step_end(model, people, age_days, decoder.last_age_days)
        at_days, is_early = age_days.lerp(step_end, probe), age_days < people.entry_days
        rates = rate_ratios(model, decoder.features_at(at_days, None, is_early))
        leaves, arrives, settles = (age_days[:, None] >= ages for ages in people.stays.unbind(2))
        if model.base:
            # The network is not trained on a wash-out, so there diseases come at their base rates.
            in_washout = arrives & ~settles
            is_washout = in_washout.any(1)
            pace = _pile_up_pace(model, people.stays, in_washout)
            rates[:, :death] = torch.where(is_washout[:, None], pace[:, None], rates[:, :death])
            kind = torch.where(is_washout, WASHOUT, torch.where(is_early, BEFORE_ENTRY, FOLLOWED))
            base = model.base(people.sex, at_days, people.birth_day, kind)
            facts = (people.sex, at_days, people.birth_day, torch.full_like(kind, FOLLOWED))
            base[:, death] = model.base.of(torch.full_like(kind, death), *facts)
            rates *= base
        rates[:, death] *= ~is_early
        running_rates = rates.mul_(can_occur).cumsum_(1)
        wait = -time_draw.log() / running_rates[:, -1]
        # A wait too short for float32 must not put a death on the day of entry.
        proposed_age = (age_days + wait).maximum(age_days.nextafter(step_end))
        token = pick(running_rates, token_draw)
        proposed_age.masked_fill_((leaves & ~arrives).any(1), torch.inf)
        place = torch.arange(len(rows), device=rows.device), token
        # A GPU adds in another order, so its running sums may rise by a rounding error at a token that has no rate.
        happens = is_alive & (proposed_age <= step_end) & (can_occur[place] > 0) & ~(is_early & (token == death))
        age_days = proposed_age.minimum(step_end)
        is_event = happens & (token != KNOT)
        events.append((rows, token, age_days, is_event))
        can_occur[place] *= ~is_event
        is_alive = is_alive & (age_days < people.until_days) & ~(is_event & (token == death))

        n_alive = int(is_alive.sum())
        if not n_alive:
            break
        if n_alive < _COMPACT_BELOW * len(rows):
            kept = decoder.keep_only(is_alive)
            people = _People(*(part[kept] for part in people))
            state = (rows, age_days, token, happens, is_alive, can_occur)
            rows, age_days, token, happens, is_alive, can_occur = (part[kept] for part in state)
        if len(grown := (happens & is_alive).nonzero()[:, 0]):
            decoder.append(token[grown], age_days[grown], grown)
    rows, token, age_days, is_event = (torch.cat(parts) for parts in zip(*events, strict=True))
    return rows[is_event], token[is_event], age_days[is_event]


def _pile_up_pace(model: "Delphi", stays: Tensor, in_washout: Tensor) -> Tensor:
    """A long wash-out holds no more old diseases than a short one, so its rates are that much lower."""
    arrives, settles = stays[..., 1], stays[..., 2]
    days = torch.where(in_washout & (arrives > 0), settles - arrives, 0).amax(1)
    usual_days = model.description.get("training", {}).get("washout_days")
    return torch.where(days > 0, usual_days / days, 1) if usual_days else torch.ones_like(days)


def _step_end(model: "Delphi", people: _People, age_days: Tensor, last_age_days: Tensor) -> Tensor:
    """No step spans two kinds of time."""
    edges = torch.cat([people.stays.flatten(1), people.entry_days[:, None]], dim=1)
    end = edges.where(edges > age_days[:, None], torch.inf).amin(1).minimum(people.until_days)
    if model.is_published:
        return end
    days = _FIRST_STEP_DAYS + _STEP_GROWTH * (age_days - last_age_days)
    return end.minimum(age_days + days.clamp_max(_LONGEST_STEP_DAYS))
