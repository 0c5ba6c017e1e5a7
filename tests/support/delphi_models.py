"""Small Delphi models and cohorts whose right answers are known."""

import importlib.util
import math
from pathlib import Path

import numpy as np
import pytest
import torch

from lifecourse.models.delphi import batches
from lifecourse.models.delphi.base_rates import BIRTHDAYS, BaseRates
from lifecourse.models.delphi.model import Delphi
from lifecourse.models.delphi.network import EFFECT_DAYS, EFFECT_SCALE, network_of
from lifecourse.models.delphi.transformer import Architecture, Network
from lifecourse.models.delphi.vocabulary import FIRST_OUTCOME, RESERVED
from lifecourse.models.histories import Histories

YEAR = 365.25
OUTCOMES = ("C50", "E11", "I10", "death")
VOCABULARY = (*RESERVED, *OUTCOMES)
CPU = torch.device("cpu")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="the CUDA path needs a GPU, and there is none")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]
PUBLISHED = Architecture(2, 2, 16)
FULL_TABLE, LOW_RANK = Architecture(2, 2, 16, "hazard", 4, True), Architecture(2, 2, 16, "hazard", 4)
FORMAT_1 = Architecture(2, 2, 16, "knots", 0, True)


def sample_outcomes(monkeypatch):
    """As for a large vocabulary: death, and two of the three diseases."""
    monkeypatch.setattr(batches, "MOST_TOKENS_UNSAMPLED", 0)
    monkeypatch.setattr(batches, "SAMPLED_OUTCOMES", 3)


def histories_of(*people, starts=0, entries=0, ends=None):
    """Each person is a list of (token, age in days). Follow-up ends at the last token unless `ends` says otherwise."""
    rows = [row for person in people for row in person]
    names = tuple(sorted({token for token, _ in rows}))
    ends = [[person[-1][1]] for person in people] if ends is None else ends
    return Histories.of(
        names,
        np.cumsum([0, *map(len, people)]),
        np.array([names.index(token) for token, _ in rows], np.int32),
        np.array([age for _, age in rows], np.float32),
        np.broadcast_to(starts, len(people)).astype(np.float32),
        np.broadcast_to(entries, len(people)).astype(np.float32),
        np.broadcast_to(ends, (len(people), 3)).astype(np.float32),
        np.arange(len(people), dtype=np.uint64),
    )


def model_with_rates(per_year, ratios=None, early_ratios=None, outcomes=OUTCOMES):
    """Rates for the outcomes, or a row of them per birthday. `ratios[cause, outcome]` lasts from the cause on.

    One of `early_ratios` holds for 20 days, and its logarithm falls to 0 by day 35, linearly in the log of time.
    """
    vocabulary = (*RESERVED, *outcomes)
    network = network_of(Architecture(1, 1, 8, "hazard", 1, True), vocabulary)
    network.initialise(0)
    with torch.no_grad():
        network.norm.weight.zero_()
        for part, effects in ((-1, ratios), (EFFECT_DAYS.index(20), early_ratios)):
            for (cause, outcome), ratio in (effects or {}).items():
                place = vocabulary.index(cause), part, vocabulary.index(outcome)
                network.effects[place] = math.log(ratio) / EFFECT_SCALE
    table = torch.zeros(2, BIRTHDAYS, len(vocabulary))
    table[:, :, FIRST_OUTCOME:] = torch.tensor(np.array(per_year) / YEAR)
    return Delphi(network, vocabulary, BaseRates.timeless(table)).to(CPU)


def published_with_rates(per_year):
    """The hidden state is the same whatever the tokens, and its first dimension carries the log rates."""
    network = Network(Architecture(1, 1, 8), VOCABULARY)
    with torch.no_grad():
        for weight in network.parameters():
            weight.zero_()
        network.embedding[:, 0] = math.log(0.2 / YEAR)
        network.embedding[FIRST_OUTCOME:, 0] = torch.tensor(np.log(np.array(per_year) / YEAR))
        network.norm.weight[0] = -1 / math.sqrt(7)
    return Delphi(network, VOCABULARY).to(CPU)


def random_model(shape):
    model = published_with_rates([0.01, 0.03, 0.05, 0.01]) if shape.is_published else model_with_rates([0.02] * 4)
    network, generator = network_of(shape, VOCABULARY), torch.Generator().manual_seed(1)
    with torch.no_grad():
        for weight in network.parameters():
            if weight.dim() > 1:
                weight.normal_(std=0.1 if weight.dim() == 2 else 0.03, generator=generator)
        if shape.is_published:
            network.embedding[:, 0] = model.network.embedding[:, 0]
            network.norm.weight[0] = -1 / math.sqrt(shape.width - 1)
    return Delphi(network, VOCABULARY, model.base).to(CPU)


def rates_at(model, people, age_days):
    """Per day, at one age a person and given all that is known on that day."""
    age_days = np.broadcast_to(age_days, len(people)).astype(np.float32)
    return np.exp(model.log_hazards(people, np.arange(len(people)), age_days, age_days))


def cohort_with_late_entry(n_people, seed=0):
    """Per year: C50 0.004, E11 0.01, I10 0.005 and four times that after E11, death 0.03 from entry at 40 to 60."""
    rng = np.random.default_rng(seed)
    entry = np.ceil(rng.uniform(40, 60, n_people) * YEAR)
    cancer, diabetes, pressure = (rng.exponential(YEAR / rate, n_people) for rate in (0.004, 0.01, 0.005))
    pressure = np.where(pressure > diabetes, diabetes + (pressure - diabetes) / 4, pressure)
    death = np.ceil(entry + rng.exponential(YEAR / 0.03, n_people))
    exit_age = np.minimum(death, entry + 5000)
    ends = np.stack([exit_age, np.minimum(exit_age, entry + 1000), exit_age], axis=1)
    people = []
    for i in range(n_people):
        dated = [("C50", cancer[i], 1), ("E11", diabetes[i], 0), ("I10", pressure[i], 0), ("death", death[i], 2)]
        seen = [(token, math.ceil(age)) for token, age, group in dated if age <= ends[i, group]]
        rows = [("bmi_mid", entry[i]), *seen]
        people.append([(("female", "male")[i % 2], 0), *sorted(rows, key=lambda row: row[1])])
    return histories_of(*people, entries=entry, ends=ends)


def plain_baseline():
    path = Path(__file__).resolve().parents[2] / "benchmarks" / "delphi_plain.py"
    spec = importlib.util.spec_from_file_location("delphi_plain", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
