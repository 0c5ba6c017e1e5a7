"""The published model, against what the authors' own code gave."""

import json
import os

import numpy as np
import pytest
import torch
from delphi_models import CPU, PUBLISHED, histories_of, random_model

from lifecourse.models.delphi import ModelError, load_model
from lifecourse.models.delphi.batches import PublishedCohort
from lifecourse.models.delphi.losses import is_published_target, published_terms, tie_mask
from lifecourse.models.delphi.plan import paper_plan
from lifecourse.models.delphi.steppers import learning_rate
from lifecourse.models.delphi.transformer import Network
from lifecourse.models.delphi.vocabulary import KNOT, published_vocabulary, read_labels


@pytest.fixture(scope="module")
def demo(shared_data):
    return shared_data / "delphi-demo"


@pytest.fixture(scope="module")
def model(demo):
    return load_model(demo / "ckpt.pt", "cpu")


@pytest.fixture(scope="module")
def cases(demo):
    return [json.loads(line) for line in (demo / "forward_cases.jsonl").read_text().splitlines()]


def test_causal_logits_are_the_authors(model, cases):
    assert len(cases) == 18
    for case in cases:
        logits = model.logits(case["tokens"], case["age_days"])
        np.testing.assert_allclose(logits[:, case["probe_tokens"]], case["logits_causal"], atol=1e-3, rtol=0)


@pytest.mark.parametrize("kind", ["train", "validation"])
def test_tie_masked_logits_and_losses_are_the_authors(model, cases, kind):
    for case in cases:
        token, age_days = torch.tensor([case["tokens"]]), torch.tensor([case["age_days"]])
        terms = published_terms(model.network, token, age_days, validation=kind == "validation")
        count = is_published_target(token, kind == "validation").sum()
        np.testing.assert_allclose(
            terms.logits[0][:, case["probe_tokens"]], case["logits_tie_masked"], atol=1e-3, rtol=0
        )
        assert float(terms.token / count) == pytest.approx(case[f"{kind}_loss_token"], abs=1e-3)
        assert float(terms.time / count) == pytest.approx(case[f"{kind}_loss_time"], abs=1e-3)


def test_padding_changes_no_logit_and_names_stand_for_indices(model):
    plain = model.logits([2, 499], [0, 20_000])
    np.testing.assert_allclose(model.logits([0, 0, 2, 499], [-10_000, -10_000, 0, 20_000])[2:], plain, atol=1e-4)
    np.testing.assert_array_equal(model.logits(["female", "I10"], [0, 20_000]), plain)
    with pytest.raises(ValueError, match="position 1"):
        model.logits([2, -1], [0, 1])


def test_a_position_with_no_key_left_sees_itself_and_waits_a_day():
    token, age_days = torch.tensor([[2, 13, 14]]), torch.zeros(1, 3)
    assert tie_mask(token[:, :-1], age_days[:, :-1], age_days[:, 1:]).tolist() == [[[True, False], [False, True]]]
    terms = published_terms(random_model(PUBLISHED).network, token, age_days)
    rate = 1 / (1 / terms.logits.exp().sum(-1) + 0.1)
    assert float(terms.time) == pytest.approx(float((rate * 1.1 - rate.log()).sum()), rel=1e-5)


def test_the_paper_preset_has_the_published_size_and_schedule(demo):
    plan = paper_plan(400_000)
    assert published_vocabulary() == read_labels(demo / "labels.csv")
    assert round(sum(w.numel() for w in Network(plan.shape, published_vocabulary()).parameters()) / 1e4) == 224
    assert (plan.steps, plan.batch_people) == (200_000, 128)
    rates = [learning_rate(plan, step) for step in (499, 1000, 100_500, 200_000)]
    assert rates == pytest.approx([3e-4, 6e-4, 3.3e-4, 6e-5])


def test_published_batches_is_training_add_no_events_and_keep_the_block():
    vocabulary = published_vocabulary()
    long = [("male", 0), *((code, 100 * (n + 1)) for n, code in enumerate(vocabulary[13:80]))]
    people = histories_of([("female", 0), ("bmi_low", 18_000), ("death", 20_000)], long)
    generator = torch.Generator().manual_seed(0)
    rows = PublishedCohort(people, vocabulary, CPU).rows(torch.tensor([0] * 2000 + [1]), generator, is_training=True)
    shifts = (rows.age_days[rows.token == 4] - 18_000) / 365.25
    assert (float(shifts.min()), float(shifts.mean()), float(shifts.max())) == pytest.approx((-20, 10, 40), abs=1)
    last_age = (shifts * 365.25 + 18_000).clamp_min(20_000)
    assert (rows.token[:-1] == KNOT).sum() / 2000 == pytest.approx(20 * float(last_age.mean()) / 36_525, rel=0.02)
    assert rows.lengths[-1] == 49
    assert rows.token[-1, -1] == 13 + 47


def _changed(demo, folder, change):
    checkpoint = torch.load(demo / "ckpt.pt", weights_only=True)
    change(checkpoint)
    torch.save(checkpoint, folder / "ckpt.pt")
    return folder / "ckpt.pt"


def test_a_compiled_checkpoint_without_labels_gets_the_published_vocabulary(demo, model, tmp_path):
    path = _changed(demo, tmp_path, lambda c: c.update(model={f"_orig_mod.{k}": v for k, v in c["model"].items()}))
    np.testing.assert_array_equal(load_model(path, "cpu").logits(["male"], [0]), model.logits(["male"], [0]))
    labels = (demo / "labels.csv").read_text().splitlines()
    (tmp_path / "labels.csv").write_bytes("\r\n".join(labels).encode("utf-8-sig"))
    assert load_model(path).vocabulary == model.vocabulary
    (tmp_path / "labels.csv").write_text("\n".join(labels[:20] + labels[21:]))
    with pytest.raises(ModelError, match=r"1,270 tokens, but labels\.csv has 1,269"):
        load_model(path)


def test_a_checkpoint_cannot_run_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({"model": MakesAFolder()}, tmp_path / "ckpt.pt")
    with pytest.raises(ModelError, match="safe to open"):
        load_model(tmp_path / "ckpt.pt")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "change",
    [
        lambda c: c.pop("model_args"),
        lambda c: c["model_args"].update(n_layer=11),
        lambda c: c["model_args"].update(n_embd=10**6),
        lambda c: c["model"]["transformer.ln_f.weight"].fill_(torch.nan),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(demo, tmp_path, change):
    with pytest.raises(ModelError, match="published Delphi architecture"):
        load_model(_changed(demo, tmp_path, change))
