"""The network and the loop: the published code's faults are absent, and the fast path is the plain one."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from behrt_models import (
    AUTO,
    GROUPS,
    N_GROUPS,
    PUBLISHED,
    are_equal,
    random_clients,
    random_visits,
    relative_gap,
    small_plan,
    vector,
)
from delphi_models import CPU, DEVICES, needs_gpu
from sklearn.metrics import average_precision_score, log_loss

from lifecourse.models.behrt import batches, learners, rounds
from lifecourse.models.behrt.clients import Trainer
from lifecourse.models.behrt.model import Behrt
from lifecourse.models.behrt.network import initial_weights
from lifecourse.models.behrt.rounds import average
from lifecourse.models.behrt.training import BehrtJob, train, train_each
from lifecourse.models.behrt.visits import pooled

shapes = pytest.mark.parametrize("shape", [PUBLISHED, AUTO], ids=["published", "auto"])
stages = pytest.mark.parametrize("stage", ["masked", "next_visit"])
devices = pytest.mark.parametrize("device", DEVICES)
# A GPU multiplies in TensorFloat-32, which keeps three digits.
ROUNDING = {"cpu": 1e-3, "cuda": 2e-2}
CLIENTS = random_clients()


def trained(plan, device="cpu", clients=CLIENTS, threads=1, **job):
    return train(BehrtJob(plan, GROUPS, clients, **job), torch.device(device), threads)


def untrained(shape):
    weights = {name: 5 * weight for name, weight in initial_weights(small_plan(shape), N_GROUPS).items()}
    return Behrt(shape, "next_visit", GROUPS, weights, CPU)


@shapes
@pytest.mark.parametrize("field", ["age_years", "year", "group"])
def test_age_year_and_code_each_change_the_output(shape, field):
    model, people = untrained(shape), random_visits(10)
    changed = replace(people, **{field: getattr(people, field) - 1})
    assert (np.abs(model.logits(people) - model.logits(changed)).max(1) > 1e-4).all()


@shapes
def test_a_prediction_depends_neither_on_later_visits_nor_on_other_people(shape, monkeypatch):
    monkeypatch.setattr(batches, "_BLOCK_COST", 0)
    model, people = untrained(shape), random_visits(150)
    is_later = np.arange(len(people.year)) >= np.repeat(people.first_visit[:-1] + people.given, people.n_visits)
    other_future = replace(
        people,
        age_years=people.age_years + is_later,
        year=people.year + is_later,
        group=np.where(np.repeat(is_later, np.diff(people.first_group)), 0, people.group),
    )
    logits = model.logits(people, threads=2)
    assert (model.logits(other_future) == logits).all()
    for place in (0, 77, 149):
        np.testing.assert_allclose(model.logits(people.take(np.array([place])))[0], logits[place], atol=1e-3)


@shapes
@stages
@devices
def test_every_parameter_trains(shape, stage, device):
    plan = small_plan(shape, stage, weight_decay=0)
    start, end = initial_weights(plan, N_GROUPS), trained(plan, device).weights
    # Averaging alone moves a weight by its rounding.
    assert [name for name in start if (start[name] - end[name]).abs().max() < 1e-4] == []


@shapes
def test_the_whole_pre_trained_encoder_reaches_fine_tuning(shape):
    masked = trained(small_plan(shape, "masked")).weights
    tuned = trained(small_plan(shape, learning_rate=0, seed=1), start=masked).weights
    encoder = [name for name in tuned if name.startswith("encoder.")]
    assert len(encoder) >= 6 + 12 * shape.layers
    for name in encoder:
        torch.testing.assert_close(tuned[name], masked[name], atol=0, rtol=1e-6)
    with pytest.raises(ValueError, match="another list of groups"):
        initial_weights(small_plan(shape), N_GROUPS + 1, masked)


@shapes
@devices
def test_fedavg_with_one_full_batch_sgd_step_is_the_central_step(shape, device):
    plan = small_plan(
        shape, optimiser="sgd", learning_rate=1, batch_people=64, dropout=0, redraws_given=False, rounds=1
    )
    federated, central = (trained(replace(plan, way=way), device).weights for way in ("federated", "central"))
    assert relative_gap(federated, central, initial_weights(plan, N_GROUPS)) < {"cpu": 1e-5, "cuda": 2e-3}[device]


@stages
@devices
def test_a_round_gives_the_weights_of_the_plain_padded_loop(stage, device, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "benchmarks")
    monkeypatch.setattr(batches, "_BLOCK_COST", 1000)
    from behrt_round import PlainBehrt, plain

    plan = small_plan(PUBLISHED, stage, optimiser="bert_adam", dropout=0, local_epochs=2, weight_decay=0.5)
    start = {name: weight * (5 if weight.dim() == 2 else 1) for name, weight in initial_weights(plan, N_GROUPS).items()}
    with Trainer(plan, N_GROUPS, torch.device(device), threads=2) as trainer:
        trainer.update_each(start, CLIENTS, 1)  # must leave nothing behind
        ours = average(trainer.update_each(start, CLIENTS, 2))
    assert relative_gap(ours, plain(plan, PlainBehrt(plan, start), CLIENTS, 2, N_GROUPS), start) < ROUNDING[device]


@shapes
@stages
def test_the_fixed_shapes_and_formulas_of_a_gpu_give_the_same_weights_on_a_cpu(shape, stage, monkeypatch):
    plan = small_plan(shape, stage, dropout=0, rounds=1, local_epochs=2, optimiser="bert_adam", proximal=0.1)
    usual = trained(plan)
    monkeypatch.setattr("lifecourse.models.behrt.clients.CpuLearner", learners.FixedLearner)
    monkeypatch.setattr(learners, "PEOPLE_PER_CHUNK", 16)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    fixed = trained(plan)
    assert relative_gap(fixed.weights, usual.weights, initial_weights(plan, N_GROUPS)) < ROUNDING["cpu"]
    assert fixed.curve[0] == pytest.approx(usual.curve[0], rel=1e-3)


@shapes
@stages
def test_a_step_of_fixed_shapes_asks_for_no_value_so_it_can_be_captured(shape, stage):
    learner = learners.FixedLearner(small_plan(shape, stage, optimiser="sgd"), N_GROUPS, torch.device("meta"))
    learner.step()  # a tensor on this device has no values, so asking for one raises
    assert learner.gradient.shape == learner.vector.shape


@needs_gpu
@stages
def test_a_gpu_trains_auto_as_a_cpu_does(stage):
    plan = small_plan(AUTO, stage, "central", dropout=0, rounds=1, proximal=0.1)
    on_cpu, on_gpu = trained(plan, "cpu"), trained(plan, "cuda")
    assert relative_gap(on_gpu.weights, on_cpu.weights, initial_weights(plan, N_GROUPS)) < ROUNDING["cuda"]
    assert on_gpu.curve[0] == pytest.approx(on_cpu.curve[0], rel=0.02)


@stages
@devices
def test_an_update_does_not_depend_on_who_trains_beside_the_client(stage, device):
    plan, clients = small_plan(AUTO, stage, local_epochs=2), random_clients((21, 9, 14, 30))
    start = initial_weights(plan, N_GROUPS)
    with Trainer(plan, N_GROUPS, torch.device(device), threads=2) as trainer:
        together = trainer.update_each(start, clients, 2)
    with Trainer(plan, N_GROUPS, torch.device(device)) as trainer:
        for client in clients:
            assert are_equal(trainer.update(start, client, 2).weights, together[client.name].weights)
        renamed = trainer.update(start, replace(clients[0], name="other"), 2)
    assert not are_equal(renamed.weights, together[clients[0].name].weights)


@stages
@devices
@pytest.mark.parametrize("way", ["central", "federated"])
def test_a_seed_repeats_a_run_whatever_the_threads_and_the_order_of_the_clients(stage, way, device):
    plan = small_plan(AUTO, stage, way, client_share=0.7, batch_people=40 if way == "central" else 8)
    first, again = trained(plan, device), trained(plan, device, CLIENTS[::-1], threads=3)
    assert are_equal(first.weights, again.weights) and first.curve == again.curve
    assert not are_equal(first.weights, trained(replace(plan, seed=1), device).weights)
    assert not are_equal(first.weights, trained(replace(plan, dropout=0), device).weights)


@devices
def test_jobs_side_by_side_equal_each_alone(device):
    jobs = [BehrtJob(small_plan(AUTO, way="local"), GROUPS, [client]) for client in CLIENTS]
    for job, result in zip(jobs, train_each(jobs, torch.device(device), threads=2), strict=True):
        assert are_equal(result.weights, train(job, torch.device(device)).weights)
        assert result.bytes_sent == 0


def test_fedprox_adds_the_pull_towards_the_shared_weights():
    plan = small_plan(optimiser="sgd", learning_rate=0.5, batch_people=64, dropout=0, rounds=1)
    one, two, pulled = (
        vector(trained(replace(plan, local_epochs=epochs, proximal=mu), clients=CLIENTS[:1]).weights)
        for epochs, mu in [(1, 0), (2, 0), (2, 0.8)]
    )
    torch.testing.assert_close(pulled, two - 0.5 * 0.8 * (one - vector(initial_weights(plan, N_GROUPS))))
    assert (pulled - two).abs().max() > 1e-3


def test_tuning_people_move_no_weight():
    plan = small_plan(check_every=3)
    others = [replace(client, tuning=random_visits(9, seed=7)) for client in CLIENTS]
    assert are_equal(trained(plan).weights, trained(plan, clients=others).weights)


@shapes
@devices
def test_a_rule_is_learned_and_the_curve_holds_the_kept_models_measures(shape, device):
    clients = random_clients((150, 100), n_tuning=140)
    plan = small_plan(shape, way="central", rounds=12, learning_rate=0.01, batch_people=16, dropout=0)
    result = trained(plan, device, clients)
    tuning, best = pooled(clients).tuning, result.curve[result.best_round - 1]
    labels, logits = tuning.next_groups(N_GROUPS), result.model.logits(tuning)
    assert best.tuning_score == pytest.approx(average_precision_score(labels, logits, average="samples"), abs=1e-4)
    assert best.tuning_loss == pytest.approx(log_loss(labels.ravel(), 1 / (1 + np.exp(-logits.ravel()))), rel=1e-4)
    prevalence = np.broadcast_to(labels.mean(0), labels.shape)
    assert best.tuning_score > average_precision_score(labels, prevalence, average="samples") + 0.1


class Killed(Exception):
    pass


@devices
@pytest.mark.parametrize("way", ["central", "federated"])
def test_a_killed_run_goes_on_to_the_same_weights(way, device, tmp_path, monkeypatch):
    plan, checkpoint = small_plan(AUTO, way=way, rounds=5, client_share=0.7), tmp_path / "run.safetensors"
    whole, update_each, seen = trained(plan, device), Trainer.update_each, []

    def killed_once_in_round_4(trainer, weights, clients, round):
        seen.append(round)
        if seen == [1, 2, 3, 4]:
            raise Killed
        return update_each(trainer, weights, clients, round)

    monkeypatch.setattr(rounds, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(Trainer, "update_each", killed_once_in_round_4)
    with pytest.raises(Killed):
        trained(plan, device, checkpoint=checkpoint)
    for _ in range(2):
        resumed = trained(plan, device, checkpoint=checkpoint)
        assert are_equal(resumed.weights, whole.weights) and resumed[1:] == whole[1:]
    assert seen == [1, 2, 3, 4, 4, 5]


@pytest.mark.parametrize("change", ["people", "plan", "start", "damage"])
def test_a_checkpoint_of_another_run_or_a_damaged_one_is_not_used(change, tmp_path):
    plan, checkpoint = small_plan(rounds=1), tmp_path / "run.safetensors"
    trained(plan, checkpoint=checkpoint)
    if change == "damage":
        checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    run = {
        "plan": replace(plan, learning_rate=0.1) if change == "plan" else plan,
        "clients": random_clients((21, 9, 13)) if change == "people" else CLIENTS,
        "start": initial_weights(replace(plan, seed=5), N_GROUPS) if change == "start" else None,
    }
    assert are_equal(trained(**run, checkpoint=checkpoint).weights, trained(**run).weights)


def test_a_long_run_reports_its_progress(monkeypatch):
    monkeypatch.setattr(rounds, "PROGRESS_SECONDS", 0)
    lines = []
    result = train(BehrtJob(small_plan(), GROUPS, CLIENTS, label="federated"), CPU, report=lines.append)
    assert lines[2] == f"federated: round 3 of 3, tuning score {result.curve[2].tuning_score:.4f}, about 0 min left"


def test_a_batch_with_no_masked_token_does_no_harm():
    result = trained(small_plan(stage="masked", batch_people=1), clients=random_clients((12,), n_tuning=1))
    assert all(math.isfinite(round.train_loss) for round in result.curve)
