"""Drawing, averaging and choosing, on a federation whose answers are scripted; plans; bundles."""

import json
from collections import Counter

import pytest
import torch
from behrt_models import AUTO, GROUPS, N_GROUPS, random_visits, small_plan
from delphi_models import CPU

from lifecourse.models.behrt.bundle import load_bundle, save_bundle
from lifecourse.models.behrt.clients import ScoreSums, Update
from lifecourse.models.behrt.model import Behrt
from lifecourse.models.behrt.network import initial_weights
from lifecourse.models.behrt.plan import choose_plan, choose_shape
from lifecourse.models.behrt.rounds import average, run_rounds, sample_clients
from lifecourse.models.errors import ModelError


class Scripted:
    """The one weight counts the rounds. Each round's script gives the mean score of the clients that answer."""

    def __init__(self, *script, n_tuning=20, step=1.0):
        self.sizes, self.script, self.n_tuning, self.step = {"a": 1, "b": 3}, script, n_tuning, step

    def update(self, weights, round, names):
        self.scores = self.script[round - 1]
        return {name: Update({"w": weights["w"] + self.step}, self.sizes[name], 1.0) for name in self.scores}

    def judge(self, weights):
        n = self.n_tuning
        return {name: ScoreSums(n, score * n, n, n) for name, score in self.scores.items()}

    def run(self):
        return run_rounds(small_plan(rounds=len(self.script)), self, {"w": torch.zeros(1)})


def test_the_best_round_is_kept_unless_too_few_people_judge():
    script = [{"a": score, "b": score} for score in (0.2, 0.5, 0.4)]
    for n_tuning, best in [(10, 2), (9, 3)]:
        outcome = Scripted(*script, n_tuning=n_tuning).run()
        assert outcome.best_round == outcome.weights["w"].item() == best


def test_a_round_does_not_win_because_a_hard_client_was_away():
    outcome = Scripted({"a": 0.8, "b": 0.2}, {"a": 0.7}).run()
    assert [round.tuning_score for round in outcome.curve] == pytest.approx([0.5, 0.7])
    assert outcome.best_round == 1


def test_a_round_that_nobody_answers_keeps_the_weights_and_bytes_count_each_copy():
    outcome = Scripted({"a": 0.1, "b": 0.1}, {}, {"a": 0.3}).run()
    assert outcome.weights["w"].item() == 2
    assert [(round.n_clients, round.n_examples) for round in outcome.curve] == [(2, 4), (0, 0), (1, 1)]
    # To the drawn clients, back from those who answer, and to those who judge: 4 bytes each.
    assert [round.bytes_sent for round in outcome.curve] == [24, 32, 48]


def test_weights_that_are_not_finite_stop_the_run():
    with pytest.raises(ModelError, match="finite in round 1"):
        Scripted({"a": 0.1}, step=float("nan")).run()


def test_the_average_weighs_by_examples():
    updates = {"a": Update({"w": torch.tensor([0.0, 8])}, 1, 0), "b": Update({"w": torch.tensor([4.0, 0])}, 3, 0)}
    assert average(updates)["w"].tolist() == [3, 2]


@pytest.mark.parametrize(("n", "share", "drawn"), [(39, 0.1, 3), (5, 0.1, 1), (100, 0.29, 29), (3, 1, 3), (0, 1, 0)])
def test_a_share_of_the_clients_with_people_is_drawn(n, share, drawn):
    names = sample_clients({"empty": 0} | {str(name): 5 for name in range(n)}, share, seed=0, round=1)
    assert len(set(names)) == drawn and "empty" not in names


def test_clients_are_drawn_evenly_and_by_the_seed():
    sizes = {str(name): 1 + name for name in range(10)}
    first, other = ([sample_clients(sizes, 0.3, seed, round) for round in range(1000)] for seed in (0, 1))
    counts = Counter(name for names in first for name in names)
    assert first != other and all(250 < counts[name] < 350 for name in sizes)


def test_the_paper_plan_has_the_published_numbers_and_a_warm_up_that_works():
    shape = choose_shape("paper", 100, "cpu")
    plan = choose_plan("paper", shape, "next_visit", "federated", [80] * 39, most_steps=5)
    assert (shape.layers, shape.heads, shape.width, shape.feed_forward, shape.length) == (6, 12, 288, 512, 64)
    assert (plan.rounds, plan.client_share, plan.batch_people, plan.n_batches(80)) == (500, 0.1, 8, 100)
    rates = [plan.rates(round, 80)[0] for round in (1, 26, 51, 276, 500)]
    assert rates == pytest.approx([0, 1.5e-5, 3e-5, 1.5e-5, 0], abs=1e-7)


@pytest.mark.parametrize("way", ["central", "federated", "local"])
@pytest.mark.parametrize("size", [1, 300, 500_000])
def test_auto_obeys_a_cap_on_steps(way, size):
    plan = choose_plan("auto", AUTO, "next_visit", way, [size], most_steps=40)
    assert 1 <= plan.rounds * plan.n_batches(size) <= 40


@pytest.fixture
def bundle(tmp_path):
    model = Behrt(AUTO, "next_visit", GROUPS, initial_weights(small_plan(AUTO), N_GROUPS), CPU)
    save_bundle(model, tmp_path, {"way": "federated"})
    return model, tmp_path


def test_a_bundle_predicts_as_its_model_did(bundle):
    (model, folder), people = bundle, random_visits(5)
    loaded = load_bundle(folder)
    assert (loaded.logits(people) == model.logits(people)).all()
    assert (loaded.groups, loaded.description["way"], loaded.description["format_version"]) == (GROUPS, "federated", 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "later version"),
        ({"model": None}, "not a BEHRT bundle"),
        ({"weights_sha256": "0"}, "damaged, or of another model"),
        ({"groups": ["a"]}, "not the description of these weights"),
        ({"stage": "other"}, "not the description of these weights"),
    ],
)
def test_a_wrong_bundle_is_refused_with_its_cause(bundle, change, message):
    description = bundle[1] / "model.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | change))
    with pytest.raises(ModelError, match=message):
        load_bundle(bundle[1])


def test_a_bundle_with_a_withdrawal_or_without_weights_is_refused(bundle):
    (bundle[1] / "weights.safetensors").unlink()
    with pytest.raises(ModelError, match="Copy the whole bundle"):
        load_bundle(bundle[1])
    (bundle[1] / "WITHDRAWN").touch()
    with pytest.raises(ModelError, match="has withdrawn"):
        load_bundle(bundle[1])
