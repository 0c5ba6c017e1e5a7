"""The risk of each outcome within a window, allowing for ageing, death and the diagnoses still to come.

Each person gets one quiet future, with no new token, and several with at least one, weighted by their exact
probabilities. Death is never drawn: a future is weighted by its probability of survival. For every year of the window,
the futures give the mean rate of each target among those alive and free of it, and the risk follows from those rates in
closed form. So only the effect of new diagnoses on rates has sampling error.

Rates change fastest just after a token, so a future moves in steps that grow with the time since its last.
Drugs, procedures and measurements are never drawn: their effects are those of what was known at the start.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lifecourse.models.delphi.decoding import Decoder, rows_that_fit
from lifecourse.models.delphi.futures import Start, draws, pick, rate_ratios, start_futures, streams
from lifecourse.models.delphi.named_risks import NamedColumns
from lifecourse.models.delphi.record_effects import LARGEST_LOG_RATIO
from lifecourse.models.delphi.record_features import FADING_DAYS
from lifecourse.models.delphi.vocabulary import KNOT
from lifecourse.models.histories import Histories
from lifecourse.models.risk_sets import target_days
from lifecourse.models.tokens import DEATH

if TYPE_CHECKING:
    from lifecourse.models.delphi.model import Delphi

SLICE_DAYS = 366
_TINY = 1e-30
# A step is so many days, and this share of the time since the last token. After the known history steps are fine, and
# have the rates of their middle. After a drawn token they are coarse, and have those of a random day: that is unbiased.
_FINE_STEP, _COARSE_STEP = (2.0, 0.3), (20.0, 3.0)
# The effects of records fade from the start, so with them a step is at most this long, plus the time since then.
_RECORDS_STEP_DAYS = 60.0
_START_EVERY_DAYS = 8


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
    flat, columns = model.up_to(histories, age_days), _Columns(model, targets)
    days, longest = target_days(observed_days, targets), observed_days.max(axis=-1)
    longest = longest.reshape(-1, len(histories)).max(axis=0)
    lengths, reader = np.diff(flat.offsets), model.record_reader(histories)
    waiting = np.flatnonzero(longest > 0)
    waiting = waiting[np.argsort(-lengths[waiting], kind="stable")]
    while len(waiting):
        fit = rows_that_fit(model.network, int(lengths[waiting[0]]), model.device)
        people, waiting = np.split(waiting, [max(1, fit // (futures + 1))])
        parts = (histories.sex, histories.birth_day, age_days, longest)
        sex, birth_day, age, window = (torch.from_numpy(part[people]).to(model.device) for part in parts)
        observed = torch.from_numpy(days.take(people, axis=-2)).to(model.device)
        records = None
        if reader:
            arrays = (reader.outcomes, reader.at(people, age_days[people]), FADING_DAYS)
            records = _Records(*(torch.from_numpy(array).to(model.device) for array in arrays))
        walk = _Walk(model, columns, sex, birth_day, age.float(), gap_days, window.float(), records)
        stream = streams(0, histories.draw_key[people], futures, model.device)
        risks[..., people, :] = walk.risks(start_futures(model, flat, people), stream, observed).cpu().numpy()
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


class _Columns:
    """A column for each token, and then one for each target that is not a single token."""

    def __init__(self, model: "Delphi", targets: Sequence[Sequence[str]]) -> None:
        known, n_tokens = set(model.outcomes), len(model.vocabulary)
        members = [sorted({model.indices[name] for name in target if name in known}) for target in targets]
        several = [tokens for tokens in members if len(tokens) != 1]
        self.members = torch.zeros(n_tokens, len(several), device=model.device)
        # Members that come on one day are one case of the target.
        self.weights = torch.zeros_like(self.members)
        for place, tokens in enumerate(several):
            names = [model.vocabulary[token] for token in tokens]
            self.members[tokens, place] = 1
            self.weights[tokens, place] = self.weights.new_tensor([model.share_alone(name, names) for name in names])
        places = iter(range(n_tokens, n_tokens + len(several)))
        of_target = [tokens[0] if len(tokens) == 1 else next(places) for tokens in members]
        self.of_target = torch.tensor(of_target, device=model.device)
        self.death = model.indices[DEATH]
        self.lacks_death = torch.tensor([self.death not in tokens for tokens in members], device=model.device)
        wanted = {token for tokens in members for token in tokens}
        self.named = NamedColumns.of(model.vocabulary, model.named_tokens, self.members, wanted)

    def widened(self, rates: Tensor) -> Tensor:
        return torch.cat([rates, rates @ self.weights], dim=1)


class _Records(NamedTuple):
    tokens: Tensor  # whose rates they change
    parts: Tensor  # (people, FADES, those tokens): of the log rate ratio at the start
    fading_days: Tensor

    def ratios(self, person: Tensor, days: Tensor) -> Tensor:
        left = torch.exp(-days[:, None, None] / self.fading_days)
        return (left @ self.parts.index_select(0, person))[:, 0].clamp_max_(LARGEST_LOG_RATIO).exp_()


class _Walk:
    """The time ahead of some people, in slices of at most a year."""

    def __init__(
        self,
        model: "Delphi",
        columns: _Columns,
        sex: Tensor,
        birth_day: Tensor,
        age_days: Tensor,
        gap_days: float,
        window_days: Tensor,
        records: _Records | None,
    ) -> None:
        self.start_days, self.records = age_days, records
        self.model, self.columns, self.sex, self.birth_day = model, columns, sex, birth_day
        self.n_gap_slices = int(np.ceil(gap_days / SLICE_DAYS))
        n_slices = (window_days / SLICE_DAYS).ceil()
        in_window = torch.arange(int(n_slices.max()), device=sex.device)[:, None] < n_slices
        in_gap = torch.full((self.n_gap_slices, len(sex)), gap_days / max(self.n_gap_slices, 1), device=sex.device)
        self.days = torch.cat([in_gap, in_window * window_days / n_slices])  # (slices, people)
        self.opens = age_days + self.days.cumsum(0) - self.days

    def risks(self, start: Start, stream: Tensor, observed_days: Tensor) -> Tensor:
        n_people, futures = stream.shape
        device, columns = stream.device, self.columns
        # The quiet future never draws a token. The wait that it uses up is its cumulative hazard.
        used = torch.zeros(n_people, device=device)
        quiet = list(self._slices(start, torch.arange(n_people, device=device), used, None))
        eventful_share = -torch.expm1(used)
        # With no futures, the quiet one stands for all.
        eventful = self._eventful(start, stream, eventful_share) if futures else quiet

        weights = used.exp().clamp_min(1e-12)[:, None], eventful_share[:, None] / max(futures, 1)
        risk, still_free, days_left = torch.zeros_like(observed_days), torch.ones_like(observed_days), observed_days
        for slice_days, one, others in zip(self.days[self.n_gap_slices :], quiet, eventful, strict=True):
            cases, deaths, time, *opening = (one * weights[0] + others * weights[1]).index_select(2, columns.of_target)
            leaving = cases + deaths * columns.lacks_death
            days = days_left.minimum(slice_days[:, None])
            rate = leaving / time.clamp_min(_TINY)
            if columns.named:
                rate = columns.named.steady_rate(rate, leaving, opening[0], slice_days, columns.of_target)
            left = still_free * -torch.expm1(-rate * days)
            risk += left * (cases / leaving.clamp_min(_TINY))
            still_free, days_left = still_free - left, days_left - days
        return risk.clamp(0, 1)

    def _eventful(self, start: Start, stream: Tensor, eventful_share: Tensor) -> Iterator[Tensor]:
        """The first token's time and kind are stratified over a person's futures."""
        (n_people, futures), device = stream.shape, stream.device
        person = torch.arange(n_people, device=device).repeat_interleave(futures)
        place = torch.arange(futures, device=device).repeat(n_people)
        time_draw, token_draw = draws(stream.flatten(), 0, 2)
        wait = -torch.log1p(-eventful_share[person] * (place + time_draw) / futures)
        shuffled = draws(stream.flatten(), 1, 2)[0].view(n_people, futures).argsort(1).flatten()
        return self._slices(start, person, wait, stream.flatten(), (shuffled + token_draw) / futures)

    def _slices(
        self, start: Start, person: Tensor, wait: Tensor, stream: Tensor | None, first_draw: Tensor | None = None
    ) -> Iterator[Tensor]:
        """For each slice of the window, (3, people, columns): the cases, other deaths and days of those free.

        With named tokens among the targets, a fourth part has the share who are alive and free when the slice opens.
        `wait` is the rate x time left until each future's next token, and is used up in place.
        """
        columns, named = self.columns, self.columns.named
        decoder, can_occur = start.decoder.take(person), start.can_occur[person]
        can_occur[:, columns.death] = 0
        is_free = torch.ones(len(person), len(columns.members) + columns.members.shape[1], device=person.device)
        alive, n_drawn = torch.ones_like(wait), torch.zeros_like(person)
        probe = torch.full_like(wait, 0.5)  # where in a step its rates are read
        for number, (opens, days) in enumerate(zip(self.opens, self.days, strict=True)):
            is_counted = number >= self.n_gap_slices
            sums = torch.zeros((4 if named else 3) * is_counted, len(self.sex), is_free.shape[1], device=person.device)
            if number == self.n_gap_slices:
                # Only relative weights matter from here, and a long gap must not make them all underflow.
                alive = alive.clamp_min(1e-12)
            if named and is_counted:
                sums[3].index_add_(0, person, is_free * alive[:, None])
            rows, days_left = torch.arange(len(person), device=person.device), days[person]
            while len(rows):
                now = (opens + days)[person[rows]] - days_left
                step = self._step_days(now - decoder.last_age_days[rows], n_drawn[rows] > 0).minimum(days_left)
                if self.records:
                    step = step.minimum(_RECORDS_STEP_DAYS + now - self.start_days[person[rows]])
                rates = self._rates(decoder, rows, person[rows], now, step, probe[rows])
                open_rates = rates * can_occur[rows]
                total, death_rate = open_rates.sum(1), rates[:, columns.death].clamp_min(_TINY)
                has_token = (wait[rows] < total * step) & (total > 0) & (stream is not None)
                lasts = torch.where(has_token, wait[rows].clamp_min(0) / total, step)
                ending = competing = death_rate[:, None]
                if named:
                    undrawn, competing = named.undrawn_rates(rates, can_occur[rows]), named.other_deaths(rates)
                    ending = ending + undrawn
                if is_counted:
                    time = is_free[rows] * (alive[rows, None] * -torch.expm1(-ending * lasts[:, None]) / ending)
                    parts = (columns.widened(rates).mul_(time), time * competing, time)
                    for total_part, part in zip(sums, parts, strict=False):
                        total_part.index_add_(0, person[rows], part)
                if named:
                    is_free[rows] *= torch.exp(-undrawn * lasts[:, None])
                alive[rows] *= torch.exp(-death_rate * lasts)
                wait[rows] -= total * lasts

                days_left, drawing = days_left - lasts, rows[has_token]
                if len(drawing) and stream is not None and first_draw is not None:
                    time_draw, token_draw, probe[drawing] = draws(stream[drawing], n_drawn[drawing] + 2, 3)
                    token_draw = token_draw.where(n_drawn[drawing] > 0, first_draw[drawing])
                    token = pick(open_rates[has_token].cumsum(1), token_draw)
                    wait[drawing] = -time_draw.log()
                    n_drawn[drawing] += 1
                    if named:
                        is_free[drawing] *= named.spared_by(token, rates[has_token], can_occur[drawing])
                    can_occur[drawing, token] = (token == KNOT).float()
                    is_free[drawing, token] = 0
                    is_free[drawing, len(columns.members) :] *= 1 - columns.members[token]
                    decoder.append(token, (now + lasts)[has_token], drawing)
                rows, days_left = rows[days_left > 0], days_left[days_left > 0]
            if is_counted:
                yield sums

    def _step_days(self, since_days: Tensor, is_drawn: Tensor) -> Tensor:
        if self.model.is_published:
            return torch.full_like(since_days, torch.inf)
        fine, coarse = (days + share * since_days.clamp_min(0) for days, share in (_FINE_STEP, _COARSE_STEP))
        return torch.where(is_drawn, coarse, fine)

    def _rates(
        self, decoder: Decoder, rows: Tensor, person: Tensor, now: Tensor, step: Tensor, probe: Tensor
    ) -> Tensor:
        model, sex = self.model, self.sex[person]
        rates = rate_ratios(model, decoder.features_at(now + step * probe, rows))
        if model.base:
            rates *= model.base(sex, now + step / 2, self.birth_day[person]).mul_(model.can_have[sex])
        if self.records:
            rates[:, self.records.tokens] *= self.records.ratios(person, now + step / 2 - self.start_days[person])
        return self.columns.named.within_death(rates) if self.columns.named else rates
