"""Lives drawn from a model, under the likelihood that it was trained with."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.nn import functional

from lifecourse.models.delphi import age_rates
from lifecourse.models.delphi.decoding import rows_that_fit
from lifecourse.models.delphi.devices import has_bf16, precision
from lifecourse.models.delphi.futures import Start, draws, pick, rate_ratios, start_futures, streams
from lifecourse.models.delphi.vocabulary import KNOT
from lifecourse.models.histories import DAYS_PER_YEAR, DEATH, OUTCOME_GROUPS, SEXES, Histories

if TYPE_CHECKING:
    from lifecourse.models.delphi.model import Delphi

_USUAL_NEW_TOKENS = 32
# Finished lives are dropped once only this share is left.
_COMPACT_BELOW = 0.95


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
    """`until_days` is one age for all, or one each. Nobody dies before entry, as nobody in the data does."""
    until = np.broadcast_to(until_days, len(histories)).astype(np.float32)
    device, bf16 = model.device, model.device.type == "cuda" and has_bf16(model.device)
    is_dead = np.zeros(len(histories), dtype=bool)
    is_dead[histories.person[histories.indices_in([DEATH]) == 0]] = True
    flat = model.up_to(histories, age_days)
    lengths = np.diff(flat.offsets)
    waiting = np.flatnonzero(~is_dead & (age_days < until))
    waiting = waiting[np.argsort(-lengths[waiting], kind="stable")]
    found = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32))]
    while len(waiting):
        fit = rows_that_fit(model.network, int(lengths[waiting[0]]) + _USUAL_NEW_TOKENS, device)
        people, waiting = np.split(waiting, [fit])
        parts = (histories.sex, age_days, histories.entry_age_days, until)
        sex, age, entry, end = (torch.from_numpy(part[people]).to(device) for part in parts)
        stream = streams(seed, histories.draw_key[people], 1, device)[:, 0]
        with precision(device, bf16):
            start = start_futures(model, flat, people, torch.bfloat16 if bf16 else torch.float32)
            rows, token, ages = (part.cpu().numpy() for part in _live(model, start, sex, age, entry, end, stream))
        found.append((people[rows], token, ages))
    person, token, ages = (np.concatenate(parts) for parts in zip(*found, strict=True))

    ends = np.where(is_dead, histories.age_days[histories.offsets[1:] - 1], np.maximum(age_days, until))
    dies = token == model.indices[DEATH]
    ends[person[dies]] = ages[dies]
    names = tuple(dict.fromkeys([*model.vocabulary, *histories.names]))
    place = {name: index for index, name in enumerate(names)}
    token = np.array([place[name] for name in model.vocabulary])[token]
    person = np.concatenate([histories.person, person])
    order = np.argsort(person, kind="stable")
    return Histories.of(
        names,
        np.concatenate([[0], np.cumsum(np.bincount(person, minlength=len(histories)))]),
        np.concatenate([histories.indices_in(names), token])[order].astype(np.int32),
        np.concatenate([histories.age_days, ages])[order],
        histories.records_start_age_days,
        histories.entry_age_days,
        np.repeat(ends.astype(np.float32)[:, None], len(OUTCOME_GROUPS), axis=1),
        histories.draw_key,
    )


def _live(
    model: "Delphi", start: Start, sex: Tensor, age_days: Tensor, entry_days: Tensor, until_days: Tensor, stream: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The row, token and age of every event, in the order drawn.

    The smallest of many exponential waits is one wait at the total rate, and a token picked by its share. Age-sex rates
    change within a wait, so tokens are proposed at their highest rate before the next knot and then thinned.
    """
    decoder, ratios, can_occur, is_at_knot = start
    rows, is_alive = torch.arange(len(sex), device=sex.device), torch.ones_like(is_at_knot)
    knot_years, table, death = model.network.shape.knot_years or 0, model.table, model.indices[DEATH]
    next_knot = torch.full_like(age_days, torch.inf)
    if table is not None:
        ahead = functional.pad(table.transpose(1, 2), (0, knot_years + 1), mode="replicate")
        highest = ahead.unfold(2, knot_years + 2, 1).amax(-1).transpose(1, 2).contiguous()
        # In training the grid has a random phase, so a whole interval follows only a knot.
        next_knot = age_days + knot_years * DAYS_PER_YEAR * draws(stream, 0, 3)[0].masked_fill(is_at_knot, 1)

    events, turn = [], 0
    while True:
        turn += 1
        time_draw, token_draw, thinning_draw = draws(stream, turn, 3)
        rates = ratios * can_occur
        if table is not None:
            birthday = (age_days / DAYS_PER_YEAR).long().clamp_max(age_rates.BIRTHDAYS - 1)
            rates *= highest[sex, birthday]
        running_rates = rates.cumsum_(1)
        token, proposed_age = pick(running_rates, token_draw), age_days - time_draw.log() / running_rates[:, -1]
        reaches_knot = proposed_age >= next_knot
        age_days = proposed_age.minimum(next_knot)
        is_alive &= age_days <= until_days
        age_days = age_days.minimum(until_days)
        token = token.masked_fill(reaches_knot, KNOT)
        place = torch.arange(len(rows), device=rows.device), token
        # A GPU adds in another order, so its running sums may rise by a rounding error at a token that has no rate.
        happens = is_alive & ((can_occur[place] > 0) | reaches_knot) & ((token != death) | (age_days > entry_days))
        if table is not None:
            is_accepted = thinning_draw * highest[sex, birthday, token] < age_rates.rate_of(table, sex, age_days, token)
            happens = happens & (is_accepted | reaches_knot)
            next_knot = next_knot + reaches_knot * (knot_years * DAYS_PER_YEAR)
        is_event = happens & (token != KNOT)
        events.append((rows, token, age_days, is_event))
        can_occur[place] *= ~is_event
        is_alive = is_alive & ~(is_event & (token == death))

        n_alive = int(is_alive.sum())
        if not n_alive:
            break
        if n_alive < _COMPACT_BELOW * len(rows):
            kept = decoder.keep_only(is_alive)
            state = (rows, sex, stream, age_days, next_knot, token, happens, is_alive, ratios, can_occur)
            rows, sex, stream, age_days, next_knot, token, happens, is_alive, ratios, can_occur = (
                x[kept] for x in state
            )
            entry_days, until_days = entry_days[kept], until_days[kept]
        new_ratios = rate_ratios(model, decoder.step(token, age_days, keep=happens))
        ratios = torch.where(happens[:, None], new_ratios, ratios)
    rows, token, age_days, is_event = (torch.cat(parts) for parts in zip(*events, strict=True))
    return rows[is_event], token[is_event], age_days[is_event]
