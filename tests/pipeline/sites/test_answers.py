"""What a site sends, and what it refuses."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from federations import population, read_csv
from safetensors.torch import load, save

from lifecourse.assets.errors import InputError
from lifecourse.assets.settings.sections import ReleaseSettings
from lifecourse.assets.study import load_study
from lifecourse.models.behrt.network import initial_weights
from lifecourse.sites import messages
from lifecourse.sites.agreement import Agreement, own_version, vocabulary_of
from lifecourse.sites.answers import Answers, DeclinedError
from lifecourse.sites.gain import write_gain
from lifecourse.sites.messages import Greeting, Judge, Packet, Train, UnusableError, pack, read_reply, read_weights
from lifecourse.sites.records import examples_key, read_records
from lifecourse.sites.settings import Terms

TERMS = Terms(groups="icd10_blocks", rounds=2)
AGREEMENT = Agreement(terms=TERMS, sizes={"masked": (100,), "next_visit": (90,)})
GREETING = Greeting(version=own_version(), vocabulary=vocabulary_of("icd10_blocks"), name="west", terms=TERMS)
TRAIN = Train(agreement=AGREEMENT, stage="next_visit", round=1)
JUDGE = Judge(agreement=AGREEMENT, stage="next_visit")
WEIGHTS = initial_weights(AGREEMENT.plan("next_visit"), len(AGREEMENT.groups))


@pytest.fixture(scope="module")
def records(three_sites):
    study = load_study(three_sites / "west")
    return read_records(study, examples_key(study, None, None))


def talk(records, *requests):
    with Answers(records, torch.device("cpu"), records.study.output) as answers:
        return [answers.answer(request) for request in requests]


def with_people(records, n_fitting, n_tuning, min_count=5):
    (client,) = records.people.clients("next_visit", 1, "auto")
    few = replace(
        client, fitting=client.fitting.take(np.arange(n_fitting)), tuning=client.fitting.take(np.arange(n_tuning))
    )
    study = records.study.model_copy(update={"release": ReleaseSettings(min_count=min_count)})
    return replace(records, study=study, people=replace(records.people, centres=(few,)))


def test_only_weights_counts_and_sums_leave(records):
    joined, trained, judged = talk(records, pack(GREETING), pack(TRAIN, WEIGHTS), pack(JUDGE, WEIGHTS))
    (centre,) = records.people.centres
    n_fitting, n_tuning = (int((people.n_visits > 1).sum()) for people in (centre.fitting, centre.tuning))
    sizes = {"masked": len(centre.fitting), "next_visit": n_fitting}
    number = pytest.approx(0, abs=1e6)
    assert json.loads(joined.text) == {"kind": "joined", "sizes": sizes, "cutoff": "none", "is_simulated": False}
    assert json.loads(trained.text) == {"kind": "trained", "n_people": n_fitting, "loss": number}
    counts = {"n_people": n_tuning, "n_targets": n_tuning}
    assert json.loads(judged.text) == {"kind": "judged", **counts, "loss_sum": number, "score_sum": number}
    assert joined.weights == judged.weights == b""
    # The same header and length as what came, so nothing rides along with the weights.
    came = save(WEIGHTS)
    header = 8 + int.from_bytes(came[:8], "little")
    assert (len(trained.weights), trained.weights[:header]) == (len(came), came[:header]) and trained.weights != came
    assert not any(person["person_id"].encode() in trained.weights for person in population()[0][5::6])


def test_test_people_change_nothing_that_leaves(records):
    requests = pack(GREETING), pack(TRAIN, WEIGHTS), pack(JUDGE, WEIGHTS)
    fewer = replace(records.people, test=records.people.test.take(np.arange(1)))
    assert talk(records, *requests) == talk(replace(records, people=fewer), *requests)


@pytest.mark.parametrize(("n_people", "min_count", "told"), [(5, 5, 5), (4, 5, 0), (4, 1, 0), (9, 10, 0)])
def test_small_counts_and_what_rests_on_them_stay(records, n_people, min_count, told):
    few_fitting, few_tuning = (
        with_people(records, n_people, 20, min_count),
        with_people(records, 20, n_people, min_count),
    )
    assert read_reply(talk(few_fitting, pack(GREETING))[0]).sizes == {"masked": told, "next_visit": told}
    judged = read_reply(talk(few_tuning, pack(GREETING), pack(JUDGE, WEIGHTS))[1])
    assert (judged.n_people, judged.loss_sum > 0) == (told, told > 0)
    if not told:
        with pytest.raises(DeclinedError, match="too few people"):
            talk(few_fitting, pack(GREETING), pack(TRAIN, WEIGHTS))


def test_another_version_is_told_whatever_its_greeting_holds(records):
    with pytest.raises(DeclinedError, match=r"coordinator runs Lifecourse 9\.0, and this site 0\.") as refusal:
        talk(records, Packet('{"version": "9.0", "novelty": []}'))
    assert (refusal.value.answer.cause, refusal.value.answer.own) == ("version", own_version())


@pytest.mark.parametrize(
    "requests",
    [
        [Packet("")],
        [Packet("[" * 50_000)],
        [Packet('{"kind": "run", "code": "import os"}')],
        [pack(GREETING), pack(TRAIN)],
        [pack(GREETING), pack(TRAIN.model_copy(update={"round": 3}), WEIGHTS)],
        [pack(GREETING), pack(TRAIN.model_copy(update={"stage": "masked"}), WEIGHTS)],
        [pack(GREETING), Packet(pack(TRAIN).text.replace('"round":', '"batch_people":1,"round":'), save(WEIGHTS))],
        [pack(GREETING), Packet(pack(TRAIN).text.replace('"min_visits":1', '"min_visits":7'), save(WEIGHTS))],
    ],
)
def test_a_request_outside_the_agreement_is_refused(records, requests):
    with pytest.raises(DeclinedError, match="The coordinator's request is refused"):
        talk(records, *requests)


def test_a_task_left_for_an_earlier_process_gets_no_answer(records):
    assert talk(records, pack(TRAIN, WEIGHTS)) == [None]


LIKE = {"a": torch.zeros(2, 3), "b": torch.zeros(2)}


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (b"", "safetensors format"),
        (b"\x80\x04\x95\x05\x00\x00\x00\x00\x00\x00\x00]\x94K\x01a.", "safetensors format"),  # a pickled list
        (save(LIKE)[:-1], "safetensors format"),
        (save({"a": LIKE["a"]}), "names"),
        (save({**LIKE, "c": torch.zeros(1)}), "names"),
        (save({**LIKE, "a": torch.zeros(3, 2)}), "a does not have the model's shape"),
        (save({**LIKE, "b": torch.zeros(2).double()}), "b does not have the model's shape and type"),
        (save({**LIKE, "b": torch.tensor([0, torch.inf])}), "b is not finite"),
        (save({**LIKE, "b": torch.tensor([0, torch.nan])}), "b is not finite"),
    ],
)
def test_weights_are_checked(weights, cause):
    torch.testing.assert_close(read_weights(Packet("", save(LIKE)), LIKE), load(save(LIKE)))
    with pytest.raises(UnusableError, match=cause):
        read_weights(Packet("", weights), LIKE)


@pytest.mark.parametrize(
    "text",
    [
        '{"kind": "trained", "n_people": -1, "loss": 0.1}',
        '{"kind": "trained", "n_people": 9, "loss": NaN}',
        '{"kind": "judged", "n_people": 9, "n_targets": 9, "score_sum": 10}',
        '{"kind": "declined", "cause": "version", "own": "\\u001b[2J"}',
        '{"kind": "received", "note": "x"}',
    ],
)
def test_impossible_answers_are_refused(text):
    with pytest.raises(UnusableError):
        messages.read_reply(Packet(text))


def test_another_vocabulary_is_refused_with_the_cause_on_both_sides(federation):
    federation.coordinator(groups="ccs")
    error = federation.site("west").exception(240)
    assert isinstance(error, InputError)
    assert "disease groups of c are icd10_blocks+" in str(error) and "the coordinator's are ccs+" in str(error)
    federation.wait_to_hear("Refused west: its disease groups are icd10_blocks+")


def test_another_version_is_refused_with_the_cause_on_both_sides(federation, monkeypatch):
    monkeypatch.setattr("lifecourse.sites.answers.own_version", lambda: "0.0.9")
    federation.coordinator()
    assert "and this site 0.0.9. Install the same" in str(federation.site("west").exception(240))
    federation.wait_to_hear(f"Refused west: it runs Lifecourse 0.0.9, and this is {own_version()}")


def test_sites_that_are_all_too_small_end_the_coordinator(federation):
    coordinator = federation.coordinator(min_visits=50)
    for name in ("east", "north", "west"):
        federation.site(name)
    assert "fewer than 2 sites have enough people" in str(coordinator.exception(240))


def test_a_site_alone_trains_no_less_than_in_the_federation():
    terms = Terms(rounds=40, local_epochs=3, client_share=0.5)
    plan = AGREEMENT.model_copy(update={"terms": terms}).plan_alone("next_visit", 90)
    assert plan.way == "local" and plan.rounds * plan.local_epochs >= 60


@pytest.mark.parametrize("lacking", ["test", "centres"])
def test_a_site_with_no_test_or_no_training_people_still_gets_a_table(records, tmp_path, lacking):
    nobody = {
        "test": {"test": records.people.test.take(np.arange(0)), "test_centre": np.array([])},
        "centres": {"centres": ()},
    }
    few = replace(records, people=replace(records.people, **nobody[lacking]))
    provenance = messages.Provenance(sites=(), cutoffs=(), is_simulated=True, best_rounds={})
    said, finish = [], messages.Finish(agreement=AGREEMENT, provenance=provenance)
    write_gain(tmp_path, few, finish, WEIGHTS, torch.device("cpu"), said.append)
    (row,) = read_csv(tmp_path / "gain.csv")
    assert (row["training"], row["gain"], row["is_simulated"]) == ("federated", "", "true")
    assert (row["n_people"] == "0") == (row["average_precision"] == "") == (lacking == "test")
    assert any("too small to judge" in line for line in said)
