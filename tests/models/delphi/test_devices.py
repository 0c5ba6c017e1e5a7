"""The GPU's path on a CPU, with planted failures. These show its own logic, and nothing of CUDA's."""

import re
from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import MagicMock, Mock

import pytest
import torch
from delphi_models import CPU, LOW_RANK, VOCABULARY, cohort_with_late_entry, random_model

from lifecourse.assets.errors import InputError, UnexpectedError, without_values
from lifecourse.models.delphi import ModelError, devices
from lifecourse.models.delphi.batches import FollowedCohort, Rows
from lifecourse.models.delphi.graphs import GraphStepper
from lifecourse.models.delphi.losses import CensoredLoss
from lifecourse.models.delphi.plan import DelphiPlan
from lifecourse.models.delphi.steppers import sorted_blocks

COHORT = FollowedCohort(cohort_with_late_entry(100), VOCABULARY, CPU)
PLAN = DelphiPlan(LOW_RANK, 3, 32, 3e-3, 2, 0.1, 0.1, averaging_steps=4)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (RuntimeError("CUDA error: no kernel image is available\nMore."), "CUDA error: no kernel image is available"),
        (RuntimeError("The NVIDIA driver is too old (found 11040). Update it."), r"too old \(found 11040\)"),
        (AssertionError("Torch not compiled with CUDA enabled"), "not compiled with CUDA enabled"),
        ([0.0], "it gives a wrong sum"),
    ],
)
def test_a_gpu_that_cannot_run_a_kernel_is_passed_over_with_the_reason(monkeypatch, fault, cause):
    monkeypatch.setattr(devices, "_tiny_kernel", Mock(side_effect=fault * 9 if isinstance(fault, list) else fault))
    assert devices.choose_device("auto") == CPU
    assert re.fullmatch(f"On the CPU, since .*{cause}\\.", devices.describe_device("auto"))
    with pytest.raises(ModelError, match=f'{cause}. Set device = "cpu"'):
        devices.choose_device("cuda")


def test_a_gpu_that_can_is_chosen_and_named(monkeypatch):
    kernel = devices._tiny_kernel
    monkeypatch.setattr(devices, "_tiny_kernel", lambda gpu: kernel("cpu"))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Tesla T4")
    assert devices.choose_device("auto").type == "cuda" and devices.describe_device("auto") == "On the GPU, Tesla T4."
    assert devices.choose_device("cpu") == CPU


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 7100007 bytes"), "CUDA out of memory"),
        (RuntimeError("CUDA error: an illegal memory access\n7100007"), "CUDA error: an illegal memory access"),
        (RuntimeError("7100007: CUBLAS_STATUS_NOT_INITIALIZED when calling"), "CUBLAS_STATUS_NOT_INITIALIZED"),
    ],
)
def test_any_other_error_of_the_gpu_names_the_way_out_and_no_value(error, cause):
    safe = without_values(error, "c: delphi")
    assert isinstance(safe, InputError) and f"({cause})" in str(safe) and 'device = "cpu"' in str(safe)
    assert "7100007" not in str(safe)
    assert isinstance(without_values(RuntimeError("7100007"), "c: delphi"), UnexpectedError)


@pytest.fixture
def trained(monkeypatch):
    """Makes three steps, of which a graph's are those of `replay`. Gives the stepper, its weights and what it said."""
    for name in ("Stream", "current_stream"):
        monkeypatch.setattr(torch.cuda, name, Mock())
    for name in ("stream", "graph"):
        monkeypatch.setattr(torch.cuda, name, lambda *_, **__: nullcontext())
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "default_generators", [Mock()])
    monkeypatch.setattr("lifecourse.models.delphi.graphs._STEPS_BEFORE_CAPTURE", 1)

    def train(replay=GraphStepper.whole_step, *, compiled=False, is_plain=False, kind=CensoredLoss, plan=PLAN):
        model, said = random_model(LOW_RANK), []
        loss = kind(model.network.train().requires_grad_(True), model.base, VOCABULARY)
        stepper = GraphStepper(loss, COHORT, plan, False, compiled, said.append)
        graph = Mock(replay=lambda: stepper._replayed_loss.copy_(replay(stepper)))
        monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: graph)
        if not is_plain:
            stepper._prepare()
        torch.manual_seed(5)
        for number in range(plan.steps):
            stepper.people.copy_(stepper.begin(number))
            stepper.whole_step() if is_plain else stepper.step(number)
        return stepper, torch.cat([weight.flatten() for weight in stepper.average]), " ".join(said)

    with torch.random.fork_rng(devices=[]):
        yield train


def with_the_captured_rate(stepper):
    stepper.learning_rate.fill_(2e-3)
    return stepper.whole_step()


def with_a_stale_batch(stepper):
    stepper.people.copy_(vars(stepper).setdefault("first_people", stepper.people.clone()))
    return stepper.whole_step()


def with_the_same_draws_for_ever(stepper):
    torch.manual_seed(PLAN.seed)
    return stepper.whole_step()


def with_no_numbers(stepper):
    loss = stepper.whole_step()
    stepper.weights[0].detach().fill_(torch.nan)
    return loss


def test_the_trial_of_a_faithful_graph_leaves_nothing_in_the_training(trained):
    stepper, weights, said = trained()
    assert stepper.graph and not said and torch.equal(weights, trained(is_plain=True)[1])


@pytest.mark.parametrize(
    "replay", [with_the_captured_rate, with_a_stale_batch, with_the_same_draws_for_ever, with_no_numbers]
)
def test_training_goes_on_without_a_graph_that_differs_from_the_plain_steps(trained, replay):
    stepper, weights, said = trained(replay)
    assert stepper.graph is None and said.startswith("going on without a CUDA graph: it does not give")
    assert torch.equal(weights, trained(is_plain=True)[1])


def test_training_goes_on_without_a_graph_that_cannot_be_captured(trained, monkeypatch):
    failing = MagicMock()
    failing.__exit__.side_effect = RuntimeError("CUDA error: operation failed during capture\nMore lines.")
    monkeypatch.setattr(torch.cuda, "graph", lambda *_, **__: failing)
    _, weights, said = trained()
    assert said == "going on without a CUDA graph: it failed with CUDA error: operation failed during capture"
    assert torch.equal(weights, trained(is_plain=True)[1])
    torch.cuda.default_generators[0].graphsafe_set_state.assert_called_once()


@pytest.mark.parametrize(
    ("change", "cause"),
    [(lambda loss: loss, None), (lambda loss: 2 * loss, "does not give"), (Mock(side_effect=OSError), "with OSError")],
)
def test_a_compiled_step_is_used_only_if_it_gives_the_plain_one(trained, monkeypatch, change, cause):
    monkeypatch.setattr(torch, "compile", lambda loss, **_: lambda *arguments: change(loss(*arguments)))
    stepper, weights, said = trained(compiled=True)
    assert stepper.graph and stepper.is_compiled == (not cause)
    assert ("Python.h" in said and cause in said) if cause else not said
    assert torch.equal(weights, trained(is_plain=True)[1])


def with_memory_for(n_people):
    class WithLittleMemory(CensoredLoss):
        def forward(self, rows, dropout=None):
            if len(rows.token) > n_people:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            return super().forward(rows, dropout)

    return WithLittleMemory


def test_out_of_memory_means_smaller_pieces_of_the_same_batch(trained):
    plan = replace(PLAN, dropout=0, steps=1)
    stepper, _, said = trained(kind=with_memory_for(6), plan=plan)
    assert said == "for lack of memory on the GPU, a batch is taken 8 people at a time"
    for pieces, whole in zip(stepper.weights, trained(is_plain=True, plan=plan)[0].weights, strict=True):
        torch.testing.assert_close(pieces.grad, whole.grad, rtol=1e-4, atol=1e-6)
    with pytest.raises(torch.OutOfMemoryError):
        trained(kind=with_memory_for(0))


@pytest.mark.parametrize(("block_people", "n_blocks"), [(32, 5), (16, 9)])
def test_a_cpu_pads_nobody_to_one_long_history(block_people, n_blocks):
    lengths = torch.tensor([*range(8, 40)] * 4).index_fill(0, torch.tensor(70), 1000)
    token = (torch.arange(1000) < lengths[:, None]) * torch.arange(2, 130)[:, None]
    blocks = sorted_blocks(Rows(token, token.float()), block_people)
    assert len(blocks) == n_blocks and sum(block.token.numel() for block in blocks) < 1.25 * lengths.sum()
    assert torch.equal(torch.cat([block.token.sum(1) for block in blocks]).sort()[0], token.sum(1).sort()[0])
