"""The fast path against the plain one, and what a run promises."""

import copy
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from delphi_models import (
    CPU,
    DEVICES,
    FORMAT_1,
    FULL_TABLE,
    LOW_RANK,
    PUBLISHED,
    VOCABULARY,
    YEAR,
    cohort_with_late_entry,
    histories_of,
    needs_gpu,
    plain_baseline,
    random_model,
    rates_at,
    sample_outcomes,
)

from lifecourse.models.delphi import ModelError, load_model, training
from lifecourse.models.delphi.batches import FollowedCohort, PublishedCohort
from lifecourse.models.delphi.bundle import save_bundle
from lifecourse.models.delphi.dropout import MaskPool
from lifecourse.models.delphi.graphs import GraphStepper
from lifecourse.models.delphi.job import DelphiJob
from lifecourse.models.delphi.losses import CensoredLoss, PublishedLoss, draw_moments, last_before
from lifecourse.models.delphi.plan import DelphiPlan, auto_plan
from lifecourse.models.delphi.sampling import newborns
from lifecourse.models.delphi.steppers import CpuStepper

PEOPLE = cohort_with_late_entry(300)
IS_TUNING = np.arange(300) < 40


def small_plan(shape=FULL_TABLE, **changes):
    plan = DelphiPlan(shape, 12, 96, 3e-3, 2, 0.1, 0.1, averaging_steps=4, check_every=5)
    return replace(plan, **changes)


def trained(plan, **options):
    return training.train(PEOPLE, IS_TUNING, VOCABULARY, plan, **{"device": CPU, **options})


def weights(model):
    return torch.cat([w.flatten() for w in (*model.network.parameters(), *([model.base.by_age] if model.base else []))])


def cohort_of(shape, device):
    return (PublishedCohort if shape.is_published else FollowedCohort)(PEOPLE, VOCABULARY, device)


def gradient(network):
    return torch.cat([weight.grad.flatten() for weight in network.parameters()]).cpu()


@pytest.mark.parametrize("bf16", [False, True])
@pytest.mark.parametrize("path", ["threads", "graph", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("kind", ["published", "censored", "sampled"])
def test_the_fast_path_has_the_loss_and_gradients_of_the_plain_one(kind, path, bf16, monkeypatch):
    shape = PUBLISHED if kind == "published" else LOW_RANK
    if kind == "sampled":
        sample_outcomes(monkeypatch)
    model, device = random_model(shape), torch.device("cuda" if path == "cuda" else "cpu")
    plain = model.network.train().requires_grad_(True)
    fast = copy.deepcopy(plain)
    loss = (PublishedLoss(fast) if shape.is_published else CensoredLoss(fast, model.base, VOCABULARY)).to(device)
    arguments = (loss, cohort_of(shape, device), small_plan(shape, dropout=0), bf16)
    with ThreadPoolExecutor(2) as threads:
        stepper = CpuStepper(*arguments, threads) if path == "threads" else GraphStepper(*arguments)
        rows = stepper.rows(stepper.begin(0), torch.Generator(device).manual_seed(0))
        fast_loss = stepper.backward(rows)

    rows = type(rows)(*(part.cpu() for part in vars(rows).values()))
    if shape.is_published:
        to_the_left = (rows.token > 0).argsort(dim=1, stable=True)
        age_days = rows.age_days.masked_fill(rows.token == 0, -10_000)
        plain_loss = plain_baseline().plain_loss(
            plain, rows.token.gather(1, to_the_left), age_days.gather(1, to_the_left)
        )
    else:
        loss, moments = CensoredLoss(plain, model.base.cpu(), VOCABULARY), draw_moments(rows)

        def log_ratios(age_days, last):
            features = plain.features_at(rows.token, rows.age_days, age_days, last, age_days <= rows.entry_age_days)
            return features @ plain.head_weight().T

        expected = log_ratios(moments.age_days, moments.last).exp() * loss.exposure(rows, moments)
        if kind == "sampled":
            expected = expected.sum(1).gather(1, rows.outcomes) * rows.outcome_weights
        log_rates = log_ratios(rows.onset_age_days, last_before(rows, rows.onset_age_days)) + np.log(0.02 / YEAR)
        seen = log_rates.gather(2, rows.token[..., None])[rows.is_case]
        plain_loss = (expected.sum() - seen.sum()) / len(rows.token)
    plain_loss.backward()
    assert float(fast_loss) == pytest.approx(plain_loss.item(), rel=5e-3 if bf16 else 1e-5)
    assert (gradient(fast) - gradient(plain)).norm() < (0.05 if bf16 else 1e-4) * gradient(plain).norm()


@pytest.mark.parametrize(("shape", "is_sampled"), [(PUBLISHED, 0), (FULL_TABLE, 0), (LOW_RANK, 0), (LOW_RANK, 1)])
def test_the_step_to_be_captured_never_reads_a_value_on_the_host(shape, is_sampled, monkeypatch):
    """Meta tensors have shapes and no values, so anything that would break a CUDA graph by waiting for one fails."""
    if is_sampled:
        sample_outcomes(monkeypatch)
    monkeypatch.setattr(torch.optim, "AdamW", Mock())
    monkeypatch.setattr(torch, "autocast", lambda *arguments, **options: nullcontext())
    model, meta = random_model(shape), torch.device("meta")
    network = model.network.train().requires_grad_(True)
    loss = (PublishedLoss(network) if shape.is_published else CensoredLoss(network, model.base, VOCABULARY)).to(meta)
    stepper = GraphStepper(loss, cohort_of(shape, meta), small_plan(shape), False)
    stepper.backward(stepper.rows(stepper.people))
    assert all(weight.grad.is_meta for weight in network.parameters())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_pooled_dropout_keeps_the_mean_and_differs_between_uses(dtype):
    dropout, ones = MaskPool(0.1, 0).dropout(0), torch.ones(3_000_000, dtype=dtype)
    first, second = dropout(ones).float(), dropout(ones).float()
    assert float(first.mean()) == pytest.approx(1, abs=1e-3)
    assert float((first == 0).float().mean()) == pytest.approx(0.1, abs=0.003)
    assert float(((first == 0) & (second == 0)).float().mean()) == pytest.approx(0.01, abs=0.001)


@pytest.fixture(scope="module")
def many_people():
    """With a few thousand, training stops while effects are still shrunk, and the unexposed are a third too high."""
    return cohort_with_late_entry(30_000)


@pytest.mark.parametrize("bf16", [False, True])
@pytest.mark.parametrize("device", DEVICES)
def test_training_finds_the_true_rates_with_and_without_lifestyle(many_people, device, bf16, monkeypatch):
    monkeypatch.setattr(training, "has_bf16", lambda device: bf16)
    monkeypatch.setattr(training, "MOST_CALIBRATION_PEOPLE", 10_000)
    plan = replace(auto_plan(27_000, 36_000, len(VOCABULARY), "cpu", steps=200).resized(1, 16), check_every=100)
    model, _ = training.train(many_people, np.arange(30_000) < 3000, VOCABULARY, plan, device=torch.device(device))
    well = [("female", 0), ("bmi_mid", 50 * YEAR)]
    asked = histories_of(well, well[:1], [well[0], ("E11", 40 * YEAR), well[1]])
    rates = rates_at(model, asked, 55 * YEAR) * YEAR
    np.testing.assert_allclose(rates[:2], [[0.004, 0.01, 0.005, 0.03]] * 2, rtol=0.3)
    assert rates[2, 2] == pytest.approx(0.02, rel=0.25)


@pytest.mark.parametrize("shape", [PUBLISHED, LOW_RANK], ids=["published", "censored"])
def test_weights_depend_on_the_seed_and_not_on_the_threads(shape):
    one, three = (weights(trained(small_plan(shape), threads=threads)[0]) for threads in (1, 3))
    assert torch.equal(one, three)
    assert not torch.equal(one, weights(trained(small_plan(shape, seed=1))[0]))


def test_a_stopped_run_goes_on_to_the_same_weights(tmp_path, monkeypatch):
    whole, whole_progress = trained(small_plan())
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(training, "PROGRESS_SECONDS", 0)
    checkpoint, said = tmp_path / "checkpoint.safetensors", []

    def stop_at_seven(text):
        if text.startswith("step 7 "):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trained(small_plan(), checkpoint=checkpoint, report=stop_at_seven)
    resumed, progress = trained(small_plan(), checkpoint=checkpoint, report=said.append)
    assert "checkpoint at step 7" in said[0] and said[1].startswith("step 8 of 12")
    assert torch.equal(weights(resumed), weights(whole))
    assert progress == whole_progress

    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    assert torch.equal(weights(trained(small_plan(), checkpoint=checkpoint)[0]), weights(whole))


def test_training_stops_early_and_keeps_the_best_weights(monkeypatch):
    tuning_losses, heads = iter([5.0, 4.0, 3.0, 3.5, 3.1]), []

    def scripted(judge, cohort):
        heads.append(judge.loss.network.head_weight().detach().clone())
        return next(tuning_losses)

    monkeypatch.setattr(training._Judge, "mean_loss", scripted)
    model, progress = trained(small_plan(steps=40, patience=2))
    assert (progress.best_step, progress.step) == (10, 20)
    assert [torch.equal(model.head, head) for head in heads] == [False, False, True, False, False]


def test_by_default_a_small_cohort_trains_for_as_long_as_it_gains(monkeypatch):
    tuning_losses = iter(range(25, 0, -1))
    monkeypatch.setattr(training._Judge, "mean_loss", lambda judge, cohort: float(next(tuning_losses, 2)))
    plan = auto_plan(260, 400, len(VOCABULARY), "cpu").resized(1, 8)
    _, progress = trained(replace(plan, batch_people=8))
    assert progress.best_step == 24 * plan.check_every < progress.step < plan.steps


def test_a_loss_that_is_not_finite_ends_the_run():
    _, progress = trained(small_plan(learning_rate=1e4, steps=100))
    assert progress.n_not_finite and progress.step < 100


def test_two_processes_under_torchrun_reach_the_weights_of_one(tmp_path):
    job = DelphiJob(str(tmp_path / "one"), {}, steps=10, size=(1, 16, 2), device="cpu")
    alone = job.run(PEOPLE, IS_TUNING)
    shared = replace(job, bundle=str(tmp_path / "two")).run_in_processes(PEOPLE, IS_TUNING, 2, tmp_path)
    np.testing.assert_allclose([c[1:] for c in shared.curve[1:]], [c[1:] for c in alone.curve[1:]], rtol=1e-4)
    one, two = (load_model(tmp_path / name, "cpu").head for name in ("one", "two"))
    # Only the order in which the gradients add up differs.
    assert (one - two).norm() < 0.01 * one.norm()


@needs_gpu
@pytest.mark.parametrize("compiled", [False, True])
def test_the_cuda_graph_makes_the_steps_of_the_eager_loop(compiled):
    cuda, results = torch.device("cuda"), []
    # With nothing after birth there are no random knots, so both loops see the same batches.
    people = histories_of(*([("male", 0), (code, 0)] for code in VOCABULARY[13:] * 50))
    for is_captured in (True, False):
        network = random_model(PUBLISHED).network.train().requires_grad_(True).to(cuda)
        cohort, plan = PublishedCohort(people, VOCABULARY, cuda), small_plan(PUBLISHED, dropout=0)
        stepper, losses = GraphStepper(PublishedLoss(network), cohort, plan, False, compiled and is_captured), []
        for number in range(8):
            stepper.people.copy_(stepper.begin(number))
            losses.append(stepper.step(number) if is_captured else stepper.whole_step())
        assert bool(stepper.graph) == is_captured and stepper.is_compiled == (compiled and is_captured)
        results.append(torch.stack(losses))
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-3)


@needs_gpu
def test_risks_and_lives_on_a_gpu_are_those_of_a_cpu():
    people, results = newborns(np.arange(2000) % 2), []
    for device in ("cpu", "cuda"):
        model = random_model(LOW_RANK).to(torch.device(device))
        window = np.full((2000, 3), 2000, np.float32)
        risk = model.window_risks(people, np.full(2000, 20_000, np.float32), 365, window, [["I10"]]).mean()
        results.append([risk, len(model.sample(people).token)])
    np.testing.assert_allclose(*results, rtol=0.02)


@pytest.mark.parametrize("shape", [PUBLISHED, FULL_TABLE, LOW_RANK, FORMAT_1])
def test_a_bundle_gives_back_the_model(shape, tmp_path):
    model, person = random_model(shape), (["male", "E11", "no_event"], [0, 9000, 12_000])
    save_bundle(model, tmp_path / "cutoff=none")
    np.testing.assert_array_equal(load_model(str(tmp_path), "cpu").logits(*person), model.logits(*person))


def _rewrite(folder, **changes):
    (folder / "model.json").write_text(json.dumps(json.loads((folder / "model.json").read_text()) | changes))


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda folder: (folder / "WITHDRAWN").touch(), "has withdrawn"),
        (lambda folder: (folder / "weights.safetensors").write_bytes(b"half"), "damaged"),
        (lambda folder: (folder / "weights.safetensors").unlink(), "Copy the whole model"),
        (lambda folder: (folder / "model.json").write_text("{"), "damaged"),
        (lambda folder: (folder / "model.json").unlink(), "not a model bundle"),
        (lambda folder: _rewrite(folder, format_version=3), "later version"),
        (lambda folder: _rewrite(folder, vocabulary=VOCABULARY[:-2]), "damaged"),
    ],
)
def test_a_bundle_that_must_not_be_used_is_refused(tmp_path, harm, message):
    save_bundle(random_model(FULL_TABLE), tmp_path)
    harm(tmp_path)
    with pytest.raises(ModelError, match=message):
        load_model(tmp_path)
