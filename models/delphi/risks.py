"""The risk of each outcome within a window, allowing for ageing, death and the diagnoses still to come.

Each person gets one quiet future, with no new token, and several with at least one, weighted by their exact
probabilities. Death is never drawn: a future is weighted by its probability of survival. For every year of the window,
the futures give the mean rate of each target among those alive and free of it, and the risk follows from those rates in
closed form. So only the effect of new diagnoses on rates has sampling error.

Until its first token a future is the quiet one, so that stretch is computed once for all of them.
Rates change fastest just after a token, so a future moves in steps that grow with the time since its last.
Drugs, procedures and measurements are never drawn: their effects are those of what was known at the start.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lifecourse.models.delphi.base_rates import BaseRates
from lifecourse.models.delphi.decoding import Decoder, rows_that_fit
from lifecourse.models.delphi.futures import Start, draws, pick, rate_ratios, start_futures, streams
from lifecourse.models.delphi.record_effects import LARGEST_LOG_RATIO
from lifecourse.models.delphi.record_features import FADING_DAYS
from lifecourse.models.delphi.risk_sums import TINY, Columns, RiskSums
from lifecourse.models.delphi.vocabulary import KNOT, PADDING
from lifecourse.models.histories import Histories
from lifecourse.models.risk_sets import target_days

if TYPE_CHECKING:
    from lifecourse.models.delphi.model import Delphi

SLICE_DAYS = 366
# A step is so many days, and this share of the time since the last token. After the known history steps are fine, and
# have the rates of their middle. After a drawn token they are coarse, and have those of a random day. That gets the
# cumulative hazard right, but too few deaths if it is large on some days only, so the first is short.
_FINE_STEP, _COARSE_STEP = (2.0, 0.3), (3.0, 4.0)
# The effects of records fade from the start, so with them a step is at most this long, plus the time since then.
_RECORDS_STEP_DAYS = 60.0
_START_EVERY_DAYS = 8
# A model can run away, with each diagnosis hastening the next until none is left. So a future is censored after this
# many tokens, plus so many a year, plus so many times those that the quiet future's rates would bring.
_MOST_TOKENS, _MOST_TOKENS_A_YEAR, _MOST_TOKENS_OVER_QUIET = 24, 4, 8
# It also ends once its chance of survival is this share of the quiet one's.
_LEAST_SURVIVAL = 1e-5
_LEAST_WEIGHT = 1e-12
# For each person, the quiet future's rates are held for a step in each slice and about this many more.
_USUAL_STEPS, _RATES_HELD = 8, 2**24
_CPU_KEYS = 2**23  # numbers in one layer


@torch.inference_mode()
def window_risks(
    model: "Delphi",
    histories: Histories,
    age_days: NDArray[np.float32],
    gap_days: float,
    observed_days: NDArray[np.float32],
    targets: Sequence[Sequence[str]],
    futures: int,
) -> NDArray[np.float32]:
    risks = np.zeros((*observed_days.shape[:-1], len(targets)), dtype=np.float32)
    if not risks.size:
        return risks
    flat, columns = model.up_to(histories, age_days), Columns(model, targets)
    days, longest = target_days(observed_days, targets), observed_days.max(axis=-1)
    longest = longest.reshape(-1, len(histories)).max(axis=0)
    lengths, reader = np.diff(flat.offsets), model.record_reader(histories)
    waiting = np.flatnonzero(longest > 0)
    waiting = waiting[np.argsort(-lengths[waiting], kind="stable")]
    base = model.base and BaseRates(model.base.by_age * model.can_have[:, None], model.base.levels, model.base.last_day)
    n_steps = _USUAL_STEPS + int(gap_days + longest.max()) // SLICE_DAYS
    most_people = max(_RATES_HELD // len(model.vocabulary), model.rows_at_once) // n_steps
    while len(waiting):
        fit = _people_that_fit(model, int(lengths[waiting[0]]), futures)
        people, waiting = np.split(waiting, [max(1, min(fit, most_people))])
        parts = (histories.sex, histories.birth_day, age_days, longest)
        sex, birth_day, age, window = (torch.from_numpy(part[people]).to(model.device) for part in parts)
        observed = torch.from_numpy(days.take(people, axis=-2)).to(model.device)
        records = None
        if reader:
            arrays = (reader.outcomes, reader.at(people, age_days[people]), FADING_DAYS)
            records = _Records(*(torch.from_numpy(array).to(model.device) for array in arrays))
        start = start_futures(model, flat, people)
        walk = _Walk(
            model, base, columns, start, _People(sex, birth_day, age.float(), records), gap_days, window.float()
        )
        stream = streams(0, histories.draw_key[people], futures, model.device)
        risks[..., people, :] = walk.risks(stream, observed).cpu().numpy()
    return risks


def steady_risks(
    model: "Delphi",
    histories: Histories,
    age_days: NDArray[np.float32],
    observed_days: NDArray[np.float32],
    targets: Sequence[Sequence[str]],
    futures: int,
) -> NDArray[np.float32]:
    """Risks from the day itself that do not jump from one day to the next, at twice the cost.

    A day later a future may draw another token, and change a risk by all its weight. So futures start only every few
    days after the last token, and what they add to the quiet future's risk is interpolated between those days.
    """
    since_days = age_days - np.maximum.reduceat(histories.known_age_days, histories.offsets[:-1])
    past_days = since_days.clip(min=0) % _START_EVERY_DAYS
    risks = window_risks(model, histories, age_days, 0, observed_days, targets, 0)
    for shift_days in (-past_days, _START_EVERY_DAYS - past_days):
        weight = (1 - np.abs(shift_days) / _START_EVERY_DAYS)[:, None]
        window = (age_days + shift_days, 0, observed_days * (weight > 0), targets)
        full, quiet = (window_risks(model, histories, *window, count) for count in (futures, 0))
        risks += weight * (full - quiet)
    return risks.clip(0, 1)


def _people_that_fit(model: "Delphi", slots: int, futures: int) -> int:
    if model.device.type == "cuda":
        return rows_that_fit(model.network, slots, model.device) // (futures + 1)
    # Each token drawn has a fixed cost for all the people, so they are as many as the futures' keys leave room for.
    shape = model.network.shape
    return _CPU_KEYS // (shape.width * (slots + 8) * (futures + 1) + shape.heads * slots**2)


class _Records(NamedTuple):
    tokens: Tensor  # whose rates they change
    parts: Tensor  # (people, FADES, those tokens): of the log rate ratio at the start
    fading_days: Tensor

    def ratios(self, person: Tensor, days: Tensor) -> Tensor:
        left = torch.exp(-days[:, None, None] / self.fading_days)
        return (left @ self.parts.index_select(0, person))[:, 0].clamp_max_(LARGEST_LOG_RATIO).exp_()


class _People(NamedTuple):
    sex: Tensor
    birth_day: Tensor
    age_days: Tensor
    records: _Records | None


class _Futures(NamedTuple):
    """Where some futures stand. Days count from the start."""

    row: Tensor  # in the decoder
    person: Tensor
    stream: Tensor
    days: Tensor
    token_days: Tensor  # of the last token
    slice_number: Tensor
    opens_slice: Tensor
    alive: Tensor  # the chance of it
    free: Tensor  # (futures, columns): likewise
    needs_a_draw: Tensor  # (futures, named outcomes)
    drawn: Tensor  # (futures, tokens so far)
    wait: Tensor  # the rate x time left until the next token
    probe: Tensor  # where in a step its rates are read

    def take(self, rows: Tensor) -> Self:
        return type(self)(*(part.index_select(0, rows) for part in self))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(torch.cat, zip(*parts, strict=True)))


class _Step(NamedTuple):
    """The next stretch of constant rates."""

    at: _Futures
    days: Tensor
    rates: Tensor  # (futures, tokens)
    token_rate: Tensor  # of all that can be drawn
    death_rate: Tensor
    undrawn_rates: Tensor  # (futures, columns)

    def take(self, rows: Tensor) -> Self:
        return type(self)(self.at.take(rows), *(part.index_select(0, rows) for part in self[1:]))

    @classmethod
    def joined(cls, steps: Sequence[Self]) -> Self:
        at, *others = zip(*steps, strict=True)
        return cls(_Futures.joined(at), *map(torch.cat, others))


class _Walk:
    """The time ahead of some people, in slices of at most a year."""

    def __init__(
        self,
        model: "Delphi",
        base: BaseRates | None,
        columns: Columns,
        start: Start,
        people: _People,
        gap_days: float,
        window_days: Tensor,
    ) -> None:
        self.model, self.base, self.columns, self.start, self.people = model, base, columns, start, people
        start.can_occur[:, columns.death] = 0
        self.n_gap_slices = int(np.ceil(gap_days / SLICE_DAYS))
        n_slices = (window_days / SLICE_DAYS).ceil()
        in_window = torch.arange(int(n_slices.max()), device=model.device)[:, None] < n_slices
        in_gap = window_days.new_full((self.n_gap_slices, len(window_days)), gap_days / max(self.n_gap_slices, 1))
        self.slice_days = in_window * window_days / n_slices  # (slices of the window, people)
        self.slice_ends = torch.cat([in_gap, self.slice_days]).cumsum(0)
        self.n_slices = self.n_gap_slices + n_slices.long()
        self.sums = RiskSums(columns, self.slice_days.numel())

    def risks(self, stream: Tensor, observed_days: Tensor) -> Tensor:
        """`stream` is (people, futures). With no futures, the quiet one stands for all."""
        quiet, hazard, survival = self._quiet()
        n_futures, eventful_share = stream.shape[1], -torch.expm1(-hazard)
        weight = eventful_share / max(n_futures, 1)
        # The first token's time and kind are stratified over a person's futures.
        time_draw, token_draw = draws(stream.flatten(), 0, 2).view(2, *stream.shape)
        token_draw = (draws(stream.flatten(), 1, 2)[0].view_as(stream).argsort(1) + token_draw) / max(n_futures, 1)
        waits = -torch.log1p(-weight[:, None] * (torch.arange(n_futures, device=stream.device) + time_draw))

        # Each future shares the quiet steps until their cumulative hazard reaches its wait. The last column never does.
        person, used = quiet.at.person, -quiet.at.wait[:, None]
        waits = torch.cat([waits, torch.full_like(weight[:, None], torch.inf)], dim=1)[person]
        is_quiet, stays_quiet = waits >= used, waits >= used + (quiet.token_rate * quiet.days)[:, None]
        days = ((waits - used) / quiet.token_rate.clamp_min(TINY)[:, None]).clamp_min_(0).minimum(quiet.days[:, None])
        quiet_weight = torch.exp(-hazard).clamp_min(_LEAST_WEIGHT) if n_futures else torch.ones_like(weight)
        weights = torch.cat([weight[:, None].expand_as(stream), quiet_weight[:, None]], dim=1)
        self._count(quiet, days, weights[person] * is_quiet)

        step, future = (is_quiet & ~stays_quiet).nonzero().unbind(1)
        if len(step):
            forks, person = quiet.take(step), person[step]
            forks = forks._replace(at=forks.at._replace(stream=stream[person, future]))
            futures, token = self._draw(forks, days[step, future], token_draw[person, future])
            del quiet, forks
            years = self.slice_ends[-1] / SLICE_DAYS
            most_tokens = _MOST_TOKENS + _MOST_TOKENS_A_YEAR * years + _MOST_TOKENS_OVER_QUIET * hazard
            self._eventful(futures, token, weight, most_tokens, survival * _LEAST_SURVIVAL)
        return self.sums.risks(self.slice_days, observed_days)

    def _quiet(self) -> tuple[_Step, Tensor, Tensor]:
        """All the steps of the future with no token; and at its end, the cumulative hazard of one, and survival."""
        (decoder, can_occur), named, age_days = self.start, self.columns.named, self.people.age_days
        person, zeros = torch.arange(len(age_days), device=age_days.device), torch.zeros_like(age_days)
        at = _Futures(
            row=person,
            person=person,
            stream=person,
            days=zeros,
            token_days=decoder.last_age_days - age_days,
            slice_number=torch.zeros_like(person),
            opens_slice=zeros == 0,
            alive=zeros + 1,
            free=zeros.new_ones(len(person), self.columns.members.shape[1]),
            needs_a_draw=named.needs_a_draw(can_occur) if named else can_occur[:, :0] > 0,
            drawn=person.new_zeros(len(person), 0),
            wait=zeros,
            probe=zeros + 0.5,
        )
        steps, hazard, survival = [], zeros.clone(), zeros.clone()
        while len(at.person):
            steps.append(self._step(decoder, at, _FINE_STEP))
            at = self._after(steps[-1])
            hazard[at.person], survival[at.person] = -at.wait, at.alive
            at = at.take((at.slice_number < self.n_slices[at.person]).nonzero()[:, 0])
        return _Step.joined(steps), hazard, survival

    def _eventful(
        self, futures: _Futures, token: Tensor, weight: Tensor, most_tokens: Tensor, least_survival: Tensor
    ) -> None:
        """From their first tokens on. All read their next token together, which is the dearest part of a step."""
        decoder = self.start.decoder.take(futures.row)
        while len(token):
            rows = torch.arange(len(token), device=token.device)
            decoder.append(token, self.people.age_days[futures.person] + futures.days, rows)
            futures = futures._replace(row=rows)
            parts = map(futures.take, rows.split(self.model.rows_at_once))
            drawing = [each for part in parts for each in self._to_next_tokens(decoder, part, weight)]
            if not drawing:
                return
            futures, token = _Futures.joined([each for each, _ in drawing]), torch.cat([each for _, each in drawing])
            person = futures.person
            goes_on = (futures.drawn.shape[1] < most_tokens[person]) & (futures.alive >= least_survival[person])
            place = torch.full_like(rows, -1).index_put_((futures.row[goes_on],), goes_on.nonzero()[:, 0])
            place = place[decoder.keep_only(place >= 0)]
            futures, token = futures.take(place), token[place]

    def _to_next_tokens(self, decoder: Decoder, at: _Futures, weight: Tensor) -> Iterator[tuple[_Futures, Tensor]]:
        """Those that draw another token before their end, and that token."""
        drawing = []
        while len(at.person):
            step = self._step(decoder, at, _COARSE_STEP)
            has_token = (at.wait < step.token_rate * step.days) & (step.token_rate > 0)
            days = torch.where(has_token, at.wait.clamp_min(0) / step.token_rate, step.days)
            self._count(step, days[:, None], weight[at.person, None])
            if len(rows := has_token.nonzero()[:, 0]):
                drawing.append(step._replace(days=days).take(rows))
            at = self._after(step)
            at = at.take((~has_token & (at.slice_number < self.n_slices[at.person])).nonzero()[:, 0])
        if drawing:
            steps = _Step.joined(drawing)
            yield self._draw(steps, steps.days)

    def _step(self, decoder: Decoder, at: _Futures, rule: tuple[float, float]) -> _Step:
        named, (sex, birth_day, start_days, records) = self.columns.named, self.people
        days, age_days = self._days_left(at), start_days[at.person] + at.days
        if not self.model.is_published:
            days = days.minimum(rule[0] + rule[1] * (at.days - at.token_days).clamp_min(0))
        if records:
            days = days.minimum(_RECORDS_STEP_DAYS + at.days)
        rates = rate_ratios(self.model, decoder.features_at(age_days + days * at.probe, at.row))
        if self.base:
            rates *= self.base(sex[at.person], age_days + days / 2, birth_day[at.person])
        if records:
            rates[:, records.tokens] *= records.ratios(at.person, at.days + days / 2)
        rates = (named.within_death(rates) if named else rates).scatter_(1, at.drawn, 0)
        undrawn = named.undrawn_rates(rates, at.needs_a_draw) if named else torch.zeros_like(at.free)
        death_rate = rates[:, self.columns.death].clamp_min(TINY)
        return _Step(at, days, rates, self._open_rates(at, rates).sum(1), death_rate, undrawn)

    def _days_left(self, at: _Futures) -> Tensor:
        return (self.slice_ends[at.slice_number, at.person] - at.days).clamp_min(0)

    def _open_rates(self, at: _Futures, rates: Tensor) -> Tensor:
        return self.start.can_occur.index_select(0, at.person).mul_(rates)

    def _count(self, step: _Step, days: Tensor, weights: Tensor) -> None:
        """Both are (steps, futures that share each): how long each stays in the step, and its weight."""
        rows = (step.at.slice_number >= self.n_gap_slices).nonzero()[:, 0]
        if not len(rows):
            return
        at, days, weights = step.at.take(rows), days[rows, :, None], weights[rows, :, None]
        ending = (step.death_rate[:, None] + step.undrawn_rates)[rows, None]
        free = at.free * at.alive[:, None]
        time = (-torch.expm1(-ending * days) / ending * weights).sum(1) * free
        opening = weights.sum(1) * free * at.opens_slice[:, None]
        cell = (at.slice_number - self.n_gap_slices) * len(self.n_slices) + at.person
        self.sums.add(cell, step.rates.index_select(0, rows), at.drawn, time, opening)

    def _moved(self, step: _Step, days: Tensor) -> _Futures:
        at = step.at
        alive = at.alive * torch.exp(-step.death_rate * days)
        # Only relative weights matter after the gap, and a long one must not make them all underflow.
        alive = torch.where(at.slice_number < self.n_gap_slices, alive.clamp_min(_LEAST_WEIGHT), alive)
        free = at.free * torch.exp(-step.undrawn_rates * days[:, None])
        return at._replace(days=at.days + days, alive=alive, free=free, wait=at.wait - step.token_rate * days)

    def _after(self, step: _Step) -> _Futures:
        # Not "at least", so that a step whose length is not a number ends its slice too.
        turns = ~(step.days < self._days_left(step.at))
        return self._moved(step, step.days)._replace(slice_number=step.at.slice_number + turns, opens_slice=turns)

    def _draw(self, step: _Step, days: Tensor, first_draw: Tensor | None = None) -> tuple[_Futures, Tensor]:
        """The futures just after a token that comes so many days into the step, and that token."""
        at, named = self._moved(step, days), self.columns.named
        time_draw, token_draw, probe = draws(at.stream, at.drawn.shape[1] + 2, 3)
        token = pick(self._open_rates(at, step.rates).cumsum_(1), token_draw if first_draw is None else first_draw)
        free, needs_a_draw = at.free * (1 - self.columns.members[token]), at.needs_a_draw
        if named:
            free *= named.spared_by(token, step.rates, needs_a_draw)
            needs_a_draw = needs_a_draw & (named.comes_with[token] == 0)
        # The published model can draw its `no_event` again.
        drawn = torch.cat([at.drawn, token.where(token != KNOT, PADDING)[:, None]], dim=1)
        at = at._replace(token_days=at.days, opens_slice=torch.zeros_like(at.opens_slice), drawn=drawn)
        return at._replace(free=free, needs_a_draw=needs_a_draw, wait=-time_draw.log(), probe=probe), token
