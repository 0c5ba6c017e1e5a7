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
from lifecourse.models.errors import ModelError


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
def test_a_graph_that_differs_from_the_plain_steps_is_refused(learner_replaying, replay, shape, stage):
    plan = small_plan(shape, stage)
    learner_replaying(FixedLearner.step)(plan, N_GROUPS, CPU)
    with pytest.raises(ModelError, match=r'does not give the result of its plain steps\. Set device = "cpu"'):
        learner_replaying(replay)(plan, N_GROUPS, CPU)


def test_a_capture_that_fails_names_the_cause_and_the_remedy(learner_replaying, monkeypatch):
    monkeypatch.setattr(torch.cuda, "graph", Mock(side_effect=RuntimeError("CUDA error: out of memory\nMore lines.")))
    with pytest.raises(ModelError, match=r'this GPU \(CUDA error: out of memory\)\. Set device = "cpu" under'):
        learner_replaying(FixedLearner.step)(small_plan(), N_GROUPS, CPU)
    assert not torch.backends.cuda.matmul.allow_tf32
