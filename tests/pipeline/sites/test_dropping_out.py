"""Sites that fail, hang, vanish, come late or come back."""

import threading

import pytest
import torch
from commands import wait_for
from federations import SITES, Stopped, sent_by
from safetensors.torch import load, save
from studies import table

from lifecourse.assets.engine.upkeep import tidy_store
from lifecourse.assets.errors import InputError
from lifecourse.assets.study import load_study
from lifecourse.models.behrt.bundle import load_bundle
from lifecourse.models.errors import ModelError
from lifecourse.sites import answers
from lifecourse.sites.flower import uplink
from lifecourse.sites.messages import Packet, Train, read_reply, read_request
from lifecourse.sites.roster import Roster

ONE_STAGE = {"pretraining_min_visits": 0}
ALL, WITHOUT_WEST = "east north west", "east north"


@pytest.fixture
def on_round(monkeypatch):
    """Runs actions[site, round](reply) once, when that site has trained. It may return another reply."""
    actions, answer = {}, answers.Answers.answer

    def with_action(self, packet):
        reply, request = answer(self, packet), read_request(packet)
        action = actions.pop((self.output.parent.name, request.round), None) if isinstance(request, Train) else None
        return (action and action(reply)) or reply

    monkeypatch.setattr(answers.Answers, "answer", with_action)
    return actions


def finish(*parties):
    for party in parties:
        party.result(240)


def test_a_killed_site_stops_no_round_and_can_come_back(federation, on_round, monkeypatch):
    monkeypatch.setattr("flwr.superlink.servicer.fleet.fleet_handlers.HEARTBEAT_MIN_INTERVAL", 0)

    def vanish(reply):
        """No goodbye is said, and the last heartbeat promises the next one soon."""
        (link,) = (link for link in links if link._keys.key_file.stem == "west")
        with link._beating:
            link._client.SendNodeHeartbeat(uplink.SendNodeHeartbeatRequest(node=link._node, heartbeat_interval=0.1))
            link._node = None
        raise Stopped

    def come_back(reply):
        again.append(federation.site("west"))
        federation.wait_to_hear("west has joined", times=2)

    links, again, enter = [], [], uplink.Uplink.__enter__
    monkeypatch.setattr(uplink.Uplink, "__enter__", lambda self: links.append(self) or enter(self))
    on_round |= {("west", 2): vanish, ("east", 3): come_back}
    coordinator, east, north, _ = federation.coordinator(**ONE_STAGE, rounds=4), *map(federation.site, SITES)
    finish(coordinator, east, north)
    finish(*again)
    assert federation.curve("sites", "sites_missed", "sites_away") == [
        (ALL, "", ""),
        (WITHOUT_WEST, "west", ""),
        (WITHOUT_WEST, "", "west"),
        (ALL, "", ""),
    ]
    assert load_bundle(federation.folder / "west" / "federation" / "model").stage == "next_visit"


def test_a_site_that_hangs_holds_up_one_round_and_its_late_answer_is_not_used(federation, on_round, monkeypatch):
    wake, collected, check = threading.Event(), [], Roster._check
    monkeypatch.setattr(Roster, "_check", lambda *arguments: collected.append(None) or check(*arguments))

    def hang(reply):
        wait_for(lambda: len(collected) == 3 + 3 + 2)  # the first round, its scores, and the others' second
        federation.skip(5 * 60)
        wake.wait(240)

    def wake_west(reply):
        wake.set()
        federation.wait_to_hear("west has joined", times=2)

    on_round |= {("west", 2): hang, ("east", 4): wake_west}
    finish(federation.coordinator(**ONE_STAGE, rounds=5), *map(federation.site, SITES))
    assert [sites for (sites,) in federation.curve("sites")] == [ALL, WITHOUT_WEST, WITHOUT_WEST, WITHOUT_WEST, ALL]
    assert sum("did not answer" in line for line in federation.said["coordinator"]) == 1


def test_weights_that_are_not_finite_are_left_out_of_the_mean(federation, on_round):
    sent = {}

    def keep(name):
        return lambda reply: sent.update({name: (read_reply(reply).n_people, load(reply.weights))})

    def spoil(reply):
        return Packet(reply.text, save({name: w * torch.nan for name, w in load(reply.weights).items()}))

    on_round |= {("east", 1): keep("east"), ("north", 1): keep("north"), ("west", 1): spoil}
    finish(federation.coordinator(**ONE_STAGE, rounds=1), *map(federation.site, SITES))
    assert federation.has_said("Going on without west: its answer cannot be used")
    (n_east, east), (n_north, north) = sent["east"], sent["north"]
    mean = {name: (n_east * east[name] + n_north * north[name]) / (n_east + n_north) for name in east}
    torch.testing.assert_close(load_bundle(federation.output / "model").weights, mean)


def test_a_failure_sends_no_text_and_the_model_waits_for_that_site(federation, on_round):
    def crash(reply):
        raise ValueError("person 7100005 has I10")

    on_round["west", 1] = crash
    coordinator, east, north, west = federation.coordinator(**ONE_STAGE, rounds=1), *map(federation.site, SITES)
    finish(east, north)
    assert isinstance(west.exception(240), ValueError)
    assert sent_by(federation.folder / "west")[-1]["message"] == {"kind": "declined", "cause": "failure", "own": None}
    assert federation.has_said("west has stopped after a failure") and not federation.has_said("7100005")
    federation.wait_to_hear("Waiting for west to fetch the model")
    federation.skip(5 * 60)
    finish(coordinator)
    assert federation.has_said("The model has not reached west")

    finish(federation.coordinator(**ONE_STAGE, rounds=1), federation.site("west"))
    assert (federation.folder / "west" / "federation" / "model" / "model.json").exists()
    with pytest.raises(InputError, match="began with another rounds"):
        finish(federation.coordinator(**ONE_STAGE, rounds=2))


def test_training_begins_without_a_late_site_but_not_with_one_alone(federation, on_round):
    def bring_west(reply):
        late.append(federation.site("west"))
        federation.wait_to_hear("west has joined")

    late, on_round["east", 1] = [], bring_west
    coordinator, east = federation.coordinator(**ONE_STAGE, rounds=2), federation.site("east")
    federation.wait_to_hear("east has joined")
    federation.skip(5 * 60)
    federation.wait_to_hear("Waiting for at least 2 sites")
    finish(federation.site("north"), coordinator, east)
    finish(*late)
    assert federation.curve("sites") == [(WITHOUT_WEST,), (ALL,)]


def test_a_round_whose_only_site_fails_is_given_to_another(federation, on_round):
    def crash_once(reply):
        on_round.clear()
        raise ValueError

    on_round |= {(name, 1): crash_once for name in SITES}
    federation.coordinator(**ONE_STAGE, rounds=1, client_share=0.1)
    for name in SITES:
        federation.site(name)
    wait_for((federation.output / "curve.csv").exists)
    ((used, missed),) = federation.curve("sites", "sites_missed")
    assert used in SITES and missed in SITES and used != missed


def test_someone_who_withdraws_is_in_no_later_round(federation, on_round):
    study = federation.folder / "west" / "study.toml"
    study.write_text(study.read_text().replace("[behrt]", 'withdrawals = "withdrawn.csv"\n[behrt]'))
    (listed := study.with_name("withdrawn.csv")).write_text("person_id\n7100005\n")

    def withdraw(reply):
        listed.write_text("person_id\n" + "".join(f"{7_100_005 + 6 * i}\n" for i in range(40)))

    on_round |= {("west", 1): withdraw, ("east", 2): lambda _: federation.wait_to_hear("west has joined", times=2)}
    finish(federation.coordinator(**ONE_STAGE), *map(federation.site, SITES))
    first, last = (m["n_people"] for line in sent_by(study.parent) if (m := line["message"])["kind"] == "trained")
    examples = table(study, "behrt_examples").filter(split="train", tuning=False).drop_nulls("input_visits")
    assert examples["person_id"].min() > str(7_100_005 + 6 * 39)
    assert first > last == len(examples)
    marked = [site for site in SITES if list((federation.folder / site).glob("*/model/WITHDRAWN"))]
    assert marked == ["west"] and "Tell the coordinator" in federation.said["west"][-1]


def test_a_withdrawal_after_the_federation_closes_the_sites_bundle(federation):
    finish(federation.coordinator(**ONE_STAGE, rounds=1), *map(federation.site, SITES))
    study = federation.folder / "west" / "study.toml"
    study.write_text(study.read_text().replace("[behrt]", 'withdrawals = "withdrawn.csv"\n[behrt]'))
    (bundle,) = study.parent.glob("*/model")
    study.with_name("withdrawn.csv").write_text("9999999\n")
    tidy_store(load_study(study))
    assert load_bundle(bundle)
    study.with_name("withdrawn.csv").write_text("7100005\n")
    tidy_store(load_study(study))
    with pytest.raises(ModelError, match="has withdrawn"):
        load_bundle(bundle)


def test_other_cutoffs_are_told_and_a_site_cannot_come_back_with_another_split(federation):
    study = federation.folder / "west" / "study.toml"
    study.write_text(study.read_text().replace("[behrt]", "cutoffs = [2017-06-30]\n[behrt]"))
    finish(federation.coordinator(**ONE_STAGE, rounds=1), *map(federation.site, SITES))
    assert federation.has_said("cut-offs differ (east none, north none, west 2017-06-30)")
    finish(federation.site("west"))
    study.write_text(study.read_text() + "\n[split]\nseed = 1\n")
    with pytest.raises(InputError, match=r"trained under another \[split\]"):
        finish(federation.site("west"))


def test_a_site_whose_answers_are_never_usable_is_not_asked_for_ever(federation, monkeypatch):
    monkeypatch.setattr(answers.Answers, "_train", lambda *arguments: Packet("{}"))
    federation.coordinator({"min_sites": 1}, **ONE_STAGE)
    federation.site("west")
    federation.wait_to_hear("west has joined")
    federation.skip(5 * 60)
    federation.wait_to_hear("west is left out until it is started again")
    assert sum("cannot be used" in line for line in federation.said["coordinator"]) == 3
