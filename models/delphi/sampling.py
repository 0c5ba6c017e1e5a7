"""Lives drawn from a model, under the likelihood that it was trained with."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from lifecourse.models.delphi.base_rates import BEFORE_ENTRY, FOLLOWED, WASHOUT
from lifecourse.models.delphi.decoding import lives_that_fit
from lifecourse.models.delphi.devices import has_bf16, precision
from lifecourse.models.delphi.futures import Start, draws, pick, rate_ratios, start_futures, streams
from lifecourse.models.delphi.vocabulary import KNOT, PADDING
from lifecourse.models.histories import DAYS_PER_YEAR, Histories, with_tokens
from lifecourse.models.risk_sets import eve_of_records
from lifecourse.models.tokens import DEATH, OUTCOME_GROUPS, SEXES

if TYPE_CHECKING:
    from lifecourse.models.delphi.model import Delphi

# The transformer reads the new tokens once only this share of the lives is still waiting for one.
_READ_BELOW = 0.25
# A step is so many days and this many times the time since the last token, up to the longest. The first is short,
# since a step with the rates of one random day gives too few deaths if the danger lies in a small part of it.
_FIRST_STEP_DAYS, _STEP_GROWTH, _LONGEST_STEP_DAYS = 3.0, 3.0, 2 * DAYS_PER_YEAR


class _People(NamedTuple):
    sex: Tensor  # (people,), as are the next three
    birth_day: Tensor
    entry_days: Tensor
    until_days: Tensor
    stays: Tensor  # see `stays_of`
    stream: Tensor  # (people,)

    def take(self, rows: Tensor) -> "_People":
        return _People(*(part.index_select(0, rows) for part in self))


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
        fit = lives_that_fit(model.network, int(lengths[waiting[0]]), device)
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

    In a round, lives move on until most have a new token, and the transformer reads those together. So the histories
    grow at one pace, and little of its cache is padding.
    """
    (decoder, can_occur), death = start, model.indices[DEATH]
    rows = torch.arange(len(age_days), device=age_days.device)
    turn, events = torch.zeros_like(rows), []
    while True:
        token = torch.full_like(rows, PADDING)
        moving = torch.arange(len(rows), device=rows.device)
        while len(moving) > _READ_BELOW * len(rows):
            turn[moving] += 1
            state = (people.take(moving), age_days[moving], turn[moving])
            token[moving], age_days[moving] = _step(model, Start(decoder, can_occur), moving, *state)
            moving = ((token == PADDING) & (age_days < people.until_days)).nonzero()[:, 0]
        has_event = (token > KNOT).nonzero()[:, 0]
        events.append((rows[has_event], token[has_event], age_days[has_event]))
        can_occur[has_event, token[has_event]] = 0

        is_alive = (age_days < people.until_days) & (token != death)
        if not is_alive.any():
            rows, token, age_days = (torch.cat(rounds) for rounds in zip(*events, strict=True))
            return rows, token, age_days
        kept = decoder.keep_only(is_alive)
        people, parts = people.take(kept), (rows, age_days, turn, token, can_occur)
        rows, age_days, turn, token, can_occur = (part.index_select(0, kept) for part in parts)
        if len(grown := (token != PADDING).nonzero()[:, 0]):
            decoder.append(token[grown], age_days[grown], grown)


def _step(
    model: "Delphi", start: Start, rows: Tensor, people: _People, age_days: Tensor, turn: Tensor
) -> tuple[Tensor, Tensor]:
    """The token that ends each row's next step, or PADDING if it has none, and the age by then.

    The smallest of many exponential waits is one wait at the total rate, and a token picked by its share. Steps grow
    with the time since the last token. A step has the rates of a random day within it.
    """
    time_draw, token_draw, probe = draws(people.stream, turn, 3)
    step_end = _step_end(model, people, age_days, start.decoder.last_age_days[rows])
    at_days, is_early = age_days.lerp(step_end, probe), age_days < people.entry_days
    leaves, arrives, settles = (age_days[:, None, None] >= people.stays).unbind(2)
    rates = rate_ratios(model, start.decoder.features_at(at_days, rows, is_early))
    _times_base_rates(model, rates, people, at_days, is_early, arrives & ~settles)
    rates[:, model.indices[DEATH]] *= ~is_early
    rates *= start.can_occur.index_select(0, rows)
    # A wait too short for float32 must not put a death on the day of entry.
    proposed_age = (age_days - time_draw.log() / rates.sum(1)).maximum(age_days.nextafter(step_end))
    proposed_age.masked_fill_((leaves & ~arrives).any(1), torch.inf)

    token, ending = torch.full_like(rows, PADDING), (proposed_age <= step_end).nonzero()[:, 0]
    picked = pick(rates.index_select(0, ending).cumsum_(1), token_draw[ending])
    # A GPU adds in another order, so its running sums may rise by a rounding error at a token that has no rate.
    token[ending] = picked.where(rates[ending, picked] > 0, PADDING)
    return token, proposed_age.minimum(step_end)


def _times_base_rates(
    model: "Delphi", ratios: Tensor, people: _People, at_days: Tensor, is_early: Tensor, in_washout: Tensor
) -> None:
    """In place. `in_washout` is (people, stays)."""
    if not model.base:
        return
    kind, death = torch.where(is_early, BEFORE_ENTRY, FOLLOWED), model.indices[DEATH]
    settling = in_washout.any(1).nonzero()[:, 0]
    base = model.base(people.sex, at_days, people.birth_day, kind.index_fill_(0, settling, WASHOUT))
    if len(settling):
        # The network is not trained on a wash-out, so there diseases come at their base rates.
        ratios[settling, :death] = _pile_up_pace(model, people.stays[settling], in_washout[settling])[:, None]
        facts = (part[settling] for part in (people.sex, at_days, people.birth_day))
        base[settling, death] = model.base(*facts)[:, death]
    ratios *= base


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
