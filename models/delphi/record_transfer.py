"""A model's effects of drugs, procedures and measurements, taken to people from elsewhere."""

from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from lifecourse.models.delphi.model import Delphi
from lifecourse.models.delphi.recalibration import penalised_poisson
from lifecourse.models.delphi.record_effects import RecordEffects, RecordReader
from lifecourse.models.delphi.record_features import BACKGROUND_GROUPS, GROUP_SIZE, Scale, Series, fading, record_group
from lifecourse.models.delphi.record_fit import draw_landmarks, expected_cases
from lifecourse.models.histories import Histories
from lifecourse.models.records import Records

# Units of one quantity differ by more than this factor, as a rule, and the ends of a scale are extreme already.
_FAR = 3
# Each outcome's expected cases are scaled to this many, so that the prior hardly counts.
_NOMINAL_CASES = 1000


def believable_range(scale: Scale) -> tuple[float, float]:
    """Beyond it, a value is more likely in another unit than that of someone very ill."""
    low, high = scale.values[0], scale.values[-1]
    reach = (_FAR - 1) * max(abs(low), abs(high), high - low)
    return low / _FAR if low > 0 else low - reach, high + reach


def on_another_scale(effects: RecordEffects, records: Records) -> list[str]:
    """The measurements whose middle value here lies outside their believable range."""
    latest, found = records.latest(), []
    for token, name in enumerate(records.names):
        if name in effects.scales and len(values := latest.value[latest.token == token]):
            low, high = believable_range(effects.scales[name])
            found += [name] * (not low <= np.median(values) <= high)
    return found


def merged(first: RecordEffects, second: RecordEffects) -> RecordEffects:
    """The product of two sets of effects, which are of different records."""
    names = tuple(dict.fromkeys((*first.names, *second.names)))
    both = replace(first, names=names, scales={**first.scales, **second.scales})
    every_kind, places, weights = both.kinds_in(names), [], []
    for effects in (first, second):
        tokens = record_group(np.array([names.index(name) for name in effects.names], dtype=np.int64))
        new_group = np.concatenate([np.arange(BACKGROUND_GROUPS), (tokens[:, None] + [0, 1]).ravel()])
        for kinds in (kinds for kinds in range(every_kind + 1) if not kinds & ~every_kind):
            chosen = effects.places[:, 0] == kinds & effects.kinds_in(effects.names)
            _, outcome, group = effects.places[chosen].T
            places.append(np.stack([np.full(len(group), kinds), outcome, new_group[group]], axis=1))
            weights.append(effects.weights[chosen])
    return replace(both, places=np.concatenate(places), weights=np.concatenate(weights))


def centred(model: Delphi, effects: RecordEffects, people: Histories, seed: int, workers: Executor) -> RecordEffects:
    """So that these people are expected to have as many cases with the effects as `model` expects without any.

    That holds at each age, year and time ahead. Its base rates have already taken in how ill these people are, and how
    much is recorded of them.
    """
    recorded = effects.kinds_in(people.records.names if people.records else ())
    sets = [kinds for kinds in np.unique(effects.places[:, 0]) if not kinds & ~recorded]
    if not sets:
        return effects
    outcomes = np.unique(effects.places[:, 1])
    days, expected = expected_cases(
        model, people, np.searchsorted(model.outcome_indices.cpu().numpy(), outcomes), seed, workers
    )
    if not len(days.person):
        return effects
    expected = _NOMINAL_CASES * expected / np.maximum(expected.sum(axis=1, keepdims=True, dtype=np.float64), 1e-30)
    landmark_days = draw_landmarks(days.age_days, people.entry_age_days[days.person], np.random.default_rng(seed))
    groups = Series(people, (), {}).at(days.person, landmark_days, model.last_day)
    background = fading(days.age_days - landmark_days)[:, :, None] * groups.columns[groups.group == 0][:, None]
    places, weights = [effects.places], [effects.weights]
    for kinds in sets:
        reader = RecordReader(effects, effects.places[:, 0] == kinds, people, model.last_day)
        without = expected[np.searchsorted(outcomes, reader.outcomes)]
        with_them = without * np.exp(reader.log_ratios(days.person, landmark_days, days.age_days).T)
        shift = penalised_poisson(without, with_them, background.reshape(len(background), -1).astype(np.float64))
        keys = np.broadcast_arrays(kinds, reader.outcomes[:, None], np.arange(BACKGROUND_GROUPS))
        places.append(np.stack(keys, axis=2).reshape(-1, 3))
        weights.append(shift.reshape(-1, GROUP_SIZE).astype(np.float32))
    return replace(effects, places=np.concatenate(places), weights=np.concatenate(weights))
