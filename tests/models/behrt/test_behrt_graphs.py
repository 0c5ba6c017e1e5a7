"""The learner for a GPU, on stand-ins for torch.cuda. They show its own logic, and nothing of CUDA's."""

from contextlib import nullcontext
from unittest.mock import Mock

import pytest
import torch
from behrt_models import AUTO, GROUPS, N_GROUPS, PUBLISHED, are_equal, random_clients, small_plan
from delphi_models import CPU

from lifecourse.models.behrt import clients
from lifecourse.models.behrt.graphs import GraphLearner
from lifecourse.models.behrt.learners import FixedLearner
from lifecourse.models.behrt.training import BehrtJob, train


@pytest.fixture
def learner_replaying(monkeypatch):
    """Makes a kind of learner whose graph replays as the given function."""
    for name in ("Stream", "default_stream"):
        monkeypatch.setattr(torch.cuda, name, Mock())
    for name in ("stream", "graph"):
        monkeypatch.setattr(torch.cuda, name, lambda *_, **__: nullcontext())
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "default_generators", [Mock()])

    def kind(replay):
        class Replaying(GraphLearner):
            def __init__(self, *arguments):
                monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: Mock(replay=lambda: replay(self)))
                super().__init__(*arguments)
                assert not torch.backends.cuda.matmul.allow_tf32

            def fit(self, weights, batches, rates, seed, *more):
                torch.default_generator.manual_seed(seed)
                return super().fit(weights, batches, rates, seed, *more)

        return Replaying

    with torch.random.fork_rng(devices=[]):
        yield kind


@pytest.mark.parametrize(("stage", "way"), [("masked", "federated"), ("next_visit", "central")])
def test_the_trial_of_a_faithful_graph_leaves_nothing_in_the_training(learner_replaying, stage, way, monkeypatch):
    job = BehrtJob(small_plan(AUTO, stage, way, dropout=0, rounds=2, proximal=0.1), GROUPS, random_clients())
    monkeypatch.setattr(clients, "CpuLearner", FixedLearner)
    plain = train(job, CPU)
    monkeypatch.setattr(clients, "CpuLearner", learner_replaying(FixedLearner.step))
    graphed = train(job, CPU)
    assert are_equal(graphed.weights, plain.weights) and graphed.curve == plain.curve


def with_the_captured_rate(learner):
    learner.rate.fill_(2e-3)
    FixedLearner.step(learner)


def with_a_stale_batch(learner):
    learner.batch.tokens.copy_(vars(learner).setdefault("first_tokens", learner.batch.tokens.clone()))
    FixedLearner.step(learner)


def with_one_mask_for_ever(learner):
    torch.default_generator.manual_seed(1)
    FixedLearner.step(learner)


def with_weights_that_are_no_numbers(learner):
    FixedLearner.step(learner)
    learner.vector[0] = torch.nan


@pytest.mark.parametrize(("shape", "stage"), [(PUBLISHED, "next_visit"), (AUTO, "next_visit"), (AUTO, "masked")])
@pytest.mark.parametrize(
    "replay", [with_the_captured_rate, with_a_stale_batch, with_one_mask_for_ever, with_weights_that_are_no_numbers]
)
def test_a_graph_that_differs_from_the_plain_steps_is_not_used(learner_replaying, replay, shape, stage):
    plan = small_plan(shape, stage)
    assert learner_replaying(FixedLearner.step)(plan, N_GROUPS, CPU).graph
    learner = learner_replaying(replay)(plan, N_GROUPS, CPU)
    assert learner.graph is None and "does not give the result of the plain steps" in learner.remark


def test_training_goes_on_without_a_graph_that_cannot_be_captured(learner_replaying, monkeypatch):
    job, said = BehrtJob(small_plan(AUTO, dropout=0, rounds=2), GROUPS, random_clients()), []
    monkeypatch.setattr(clients, "CpuLearner", FixedLearner)
    plain = train(job, CPU)
    monkeypatch.setattr(torch.cuda, "graph", Mock(side_effect=RuntimeError("CUDA error: not permitted\nMore lines.")))
    monkeypatch.setattr(clients, "CpuLearner", learner_replaying(FixedLearner.step))
    assert are_equal(train(job, CPU, report=said.append).weights, plain.weights)
    assert said == ["BEHRT: trained without a CUDA graph: it failed with CUDA error: not permitted"]
    assert not torch.backends.cuda.matmul.allow_tf32


@pytest.mark.parametrize("stage", ["masked", "next_visit"])
def test_a_batch_that_does_not_fit_is_taken_in_pieces(stage, monkeypatch):
    class WithLittleMemory(FixedLearner):
        def gradients(self, batch, *more):
            if len(batch.labels) > 3:
                raise torch.OutOfMemoryError
            return super().gradients(batch, *more)

    job = BehrtJob(small_plan(AUTO, stage, dropout=0, rounds=1, optimiser="sgd"), GROUPS, random_clients())
    assert job.plan.batch_people > 3
    results = []
    for kind in (FixedLearner, WithLittleMemory):
        monkeypatch.setattr(clients, "CpuLearner", kind)
        results.append(train(job, CPU))
    torch.testing.assert_close(results[0].weights, results[1].weights, rtol=1e-5, atol=1e-7)
    assert results[0].curve[0].train_loss == pytest.approx(results[1].curve[0].train_loss)
