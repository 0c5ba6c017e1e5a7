"""Each token's effect on death, fitted before the network is trained.

A batch has few deaths from the high-risk weeks after an event. Gradient steps spread that risk over the following
years, and training stops long before they correct it. So it starts from a sparse Poisson regression, solved token by
token.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lifecourse.models.delphi.base_rates import FOLLOWED, BaseRates
from lifecourse.models.delphi.network import EFFECT_DAYS, EFFECT_SCALE, HazardNetwork, age_slope
from lifecourse.models.delphi.vocabulary import encode
from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.quadrature import SampledDays, age_grid
from lifecourse.models.records import ragged_rows
from lifecourse.models.risk_sets import outcome_spans, time_at_risk
from lifecourse.models.tokens import DEATH

_PEOPLE_AT_ONCE = 10_000
_SWEEPS = 3
_FEWEST_DEATHS = 5
# Cases and exposure are summed in cells of time since the token, even in its logarithm, and of age.
_CELLS_PER_DOUBLING, _TIME_CELLS, _AGE_CELL_YEARS, _AGE_CELLS = 6, 72, 5, 24
# An adaptive ridge (Frommlet and Nuel, 2016): a part of an effect stays if it is about three standard errors from zero.
_PENALTY, _NEWTON_STEPS, _LARGEST_SD = 2.25, 30, 4.0


@torch.no_grad()
def fit_death_effects(network: HazardNetwork, base: BaseRates, people: Histories, vocabulary: tuple[str, ...]) -> None:
    """Sets them in the network. Death is the last token."""
    person, age_days, days, dies = _moments(people)
    if dies.sum() < _FEWEST_DEATHS:
        return
    facts = (np.full(len(person), len(vocabulary) - 1), people.sex[person], age_days, people.birth_day[person])
    token, sex, ages, birth_day = map(torch.from_numpy, facts)
    expected = days * base.of(token, sex, ages, birth_day, torch.tensor(FOLLOWED)).numpy().astype(np.float64)
    age_cell = (age_days / (_AGE_CELL_YEARS * DAYS_PER_YEAR)).astype(np.int64).clip(max=_AGE_CELLS - 1)
    offsets = np.searchsorted(person, np.arange(len(people) + 1))

    design, own_token = _design(network), encode(people, vocabulary)
    has_died = np.bincount(person, dies, len(people))
    n_deaths = np.bincount(own_token + 1, has_died[people.person], len(vocabulary) + 1)[1:-1]
    can_fit = network.is_key(torch.arange(len(n_deaths))).numpy() & (n_deaths >= _FEWEST_DEATHS)
    fitted = [token for token in np.argsort(-n_deaths, kind="stable") if can_fit[token]]
    by_token = np.argsort(own_token, kind="stable")
    firsts = np.searchsorted(own_token[by_token], np.arange(len(vocabulary) + 1))
    effects = np.zeros((len(vocabulary), design.shape[1]))
    for token in fitted * _SWEEPS:
        positions = by_token[firsts[token] : firsts[token + 1]]
        their_offsets, rows = ragged_rows(offsets, people.person[positions])
        since = age_days[rows] - np.repeat(people.known_age_days[positions], np.diff(their_offsets))
        rows, since = rows[since > 0], since[since > 0]
        time_cell = (np.log2(since) * _CELLS_PER_DOUBLING).astype(np.int64).clip(0, _TIME_CELLS - 1)
        cell = time_cell * _AGE_CELLS + age_cell[rows]
        before = design @ effects[token]
        seen, due = (np.bincount(cell, weights[rows], len(design)) for weights in (dies, expected))
        used = due > 0
        effects[token] = _sparse_poisson(design[used], seen[used], (due * np.exp(-before))[used])
        if (change := design @ effects[token] - before).any():
            expected[rows] *= np.exp(change)[cell]
    network.effects[..., -2:] = torch.from_numpy(effects).unflatten(1, (-1, 2)) / EFFECT_SCALE


def _moments(
    people: Histories,
) -> tuple[NDArray[np.int64], NDArray[np.float32], NDArray[np.float32], NDArray[np.bool_]]:
    """By person: sampled days at risk of death, with the days that each stands for; and deaths, with none."""
    parts = []
    grid = age_grid(0, _AGE_CELLS * _AGE_CELL_YEARS)[::_AGE_CELL_YEARS]
    for first in range(0, len(people), _PEOPLE_AT_ONCE):
        batch = people.take(np.arange(first, min(first + _PEOPLE_AT_ONCE, len(people))))
        spans = time_at_risk(batch)
        sampled, lives = (
            SampledDays(batch, spans, [DEATH], grid, 0, EFFECT_DAYS[:-1]),
            outcome_spans(batch, spans, DEATH),
        )
        days, ends = sampled.days_at_risk()[:, 0], lives.end_age_days[lives.is_case]
        parts.append((first + sampled.person, sampled.age_days, days, np.zeros(len(days), dtype=bool)))
        parts.append((first + lives.person[lives.is_case], ends, np.zeros_like(ends), np.ones(len(ends), dtype=bool)))
    person, age_days, days, dies = (np.concatenate(columns) for columns in zip(*parts, strict=True))
    order = np.argsort(person, kind="stable")
    return person[order], age_days[order], days[order], dies[order]


def _design(network: HazardNetwork) -> NDArray[np.float64]:
    """(cells, parts x 2): each part of an effect, and the same times age."""
    since = 2 ** ((torch.arange(_TIME_CELLS) + 0.5) / _CELLS_PER_DOUBLING)
    slope: Tensor = age_slope((torch.arange(_AGE_CELLS) + 0.5) * _AGE_CELL_YEARS * DAYS_PER_YEAR)
    by_age = torch.stack([torch.ones_like(slope), slope], dim=1)
    return torch.einsum("tp,ak->tapk", network.time_weights(since), by_age).flatten(2).flatten(0, 1).double().numpy()


def _sparse_poisson(design: NDArray, seen: NDArray, due: NDArray) -> NDArray[np.float64]:
    effects, ridge = np.zeros(design.shape[1]), np.ones(design.shape[1])
    for number in range(_NEWTON_STEPS):
        expected = due * np.exp(design @ effects)
        curvature = design.T * expected @ design + np.diag(ridge)
        move = np.linalg.solve(curvature, (seen - expected) @ design - ridge * effects)
        largest = np.abs(design @ move).max(initial=0)
        effects += move / max(1, largest / 2)
        # The ridge adapts once the first fit is near.
        if largest < 0.5 or number > _NEWTON_STEPS // 3:
            ridge = _PENALTY / (effects**2 + 1e-8) + 1 / _LARGEST_SD**2
            if largest < 1e-3:
                break
    return effects * (np.abs(effects) > 1e-3)
