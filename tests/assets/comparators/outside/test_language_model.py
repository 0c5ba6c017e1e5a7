"""A language model, played by a small server that these tests start."""

import json
import re
import shutil
import socket
import threading
from contextlib import ExitStack, closing
from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer

import polars as pl
import pytest
from studies import build, events_study, manifest, random_population, table, write_study
from traces import files_with

from lifecourse.assets.comparators.outside import endpoint
from lifecourse.assets.comparators.outside.replies import probability_in
from lifecourse.assets.engine.upkeep import tidy_store
from lifecourse.assets.errors import InputError
from lifecourse.assets.settings.comparators import LanguageModel
from lifecourse.assets.study import load_study

CUTOFF = date(2018, 6, 30)
COHORT = {"source": "events", "path": "extract", "follow_up_end": date(2022, 12, 31), "cutoffs": [CUTOFF]}
PEOPLE, EVENTS = random_population(120)
PEOPLE.append({"person_id": "7100999", "sex": "male", "birth_date": date(1950, 7, 1), "smoking": "high"})
PEOPLE[-1]["lifestyle_date"] = date(2010, 1, 1)
EVENTS += [
    {"person_id": "7100999", "code": "Q211", "date": date(1960, 1, 1)},
    {"person_id": "7100999", "code": "A09", "date": CUTOFF},
    {"person_id": "7100999", "code": "B20", "date": date(2018, 6, 1), "known_date": date(2018, 7, 1)},
    {"person_id": "7100999", "code": "B50", "date": date(2018, 7, 1)},
]


def completion(text, finish_reason="stop"):
    return 200, {"choices": [{"message": {"content": text}, "finish_reason": finish_reason}]}


def ask(settings, prompt):
    with closing(endpoint.Endpoint(settings)) as opened:
        return opened.ask(prompt)


def by_age(prompt):
    return completion(f"0.{re.findall(r'age ([0-9]+)', prompt)[-1]}")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = "".join(f"{message['role']}: {message['content']}\n" for message in request["messages"])
        self.server.prompts.append(prompt)
        self.server.request = request
        self.server.key = self.headers["Authorization"]
        status, body = self.server.answer(prompt) if self.path == "/v1/chat/completions" else (404, {})
        if status is None:  # the connection drops
            return
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "0.01")
        if status == 307:
            self.send_header("Location", body)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start(answer=by_age):
            server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
            server.answer, server.prompts, server.url = answer, [], f"http://127.0.0.1:{server.server_port}/v1"
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prompts")
    build(events_study(folder, PEOPLE, EVENTS, COHORT), select=["windows"])
    return folder


@pytest.fixture
def folder(prepared, tmp_path):
    return shutil.copytree(prepared, tmp_path / "study")


def study_of(folder, server, cohort=COHORT, **settings):
    model = {"model": "small", "url": server.url, "outcomes": ["death"], **settings}
    return write_study(folder, {"c": cohort}, comparators={"language_models": {"llm": model}})


def ask_about(folder, server, **settings):
    study = study_of(folder, server, **settings)
    build(study, select=["predictions_llm"])
    return table(study, "predictions_llm")


def test_each_answer_goes_to_its_person_and_no_id_goes_out(folder, serve):
    server = serve()
    predictions = ask_about(folder, server, outcomes=["cvd", "death"], requests_at_once=3)

    births = {person["person_id"]: person["birth_date"] for person in PEOPLE}
    assert len(predictions) == 2 * len(table(folder / "study.toml", "windows"))
    for person, score in predictions.select("person_id", "score").iter_rows():
        assert score == (2018 - births[person].year - (births[person].month > 6)) / 100
    assert not any("7100" in prompt for prompt in server.prompts)
    told = "assistant: 0.100\nuser: Person: age 67; male; smoking daily or heavy; diagnoses Q21, A09\n"
    assert sorted("G45, I20-I25, I63-I64" in prompt for prompt in server.prompts if told in prompt) == [False, True]


def test_the_sample_is_seeded_and_starts_with_validation_people(folder, serve):
    server = serve()

    def sampled(**settings):
        predictions = ask_about(folder, server, **settings)
        assert set(predictions["why_missing"]) == {None, "not in the sample"}
        return set(predictions.drop_nulls("score")["person_id"])

    few, more, other = sampled(people=4), sampled(people=8), sampled(people=4, seed=1)
    assert (len(few), len(more)) == (4, 8)
    assert few < more <= set(table(folder / "study.toml", "windows").filter(split="validation")["person_id"])
    assert few != other
    assert len(server.prompts) == 8 + 4


def test_replies_outlive_a_failure_and_a_rerun_but_not_a_withdrawal(folder, serve):
    server = serve(lambda prompt: by_age(prompt) if len(server.prompts) <= 5 else (400, {"error": prompt}))
    with pytest.raises(InputError, match="status 400") as error:
        ask_about(folder, server, people=12)
    assert "diagnoses" not in str(error.value)
    (cache,) = (folder / "out/.work").rglob("*.jsonl")
    cache.write_text(cache.read_text() + '\n["torn by a ki')

    server.answer, server.prompts = by_age, []
    first = ask_about(folder, server, people=12)
    shutil.rmtree(folder / "out/c/predictions_llm")
    assert ask_about(folder, server, people=12).sort("person_id").equals(first.sort("person_id"))
    assert len(server.prompts) == 12 - 5
    assert not files_with("diagnoses", cache.parent)
    assert not any(person["person_id"] in cache.read_text() for person in PEOPLE)

    (folder / "withdrawn.csv").write_text("7100999")
    tidy_store(load_study(study_of(folder, server, {**COHORT, "withdrawals": "withdrawn.csv"})))
    assert not cache.exists()


def test_unreadable_replies_are_counted(folder, serve):
    replies = iter([completion("I cannot say."), completion(None), completion("0.1", "length")])
    predictions = ask_about(folder, serve(lambda prompt: next(replies, completion("4%"))), people=10)
    counts = dict(predictions.group_by("why_missing").agg(pl.len()).iter_rows())
    assert (counts[None], counts["unreadable reply"], counts["reply cut off at max_tokens"]) == (7, 2, 1)
    (note,) = manifest(folder / "study.toml", f"c/predictions_llm/cutoff={CUTOFF}")["notes"]
    assert "Of 10 replies, 2 held no clear probability and 1 were cut off" in note


def test_without_a_cutoff_nothing_is_asked(folder, serve):
    server = serve()
    assert ask_about(folder, server, cohort={**COHORT, "cutoffs": []}).is_empty()
    assert server.prompts == []


def test_neither_a_proxy_nor_a_redirect_gets_the_prompt(serve, monkeypatch):
    other = serve()
    server = serve(lambda prompt: (307, f"{other.url}/chat/completions"))
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, other.url.removesuffix("/v1"))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(InputError, match="redirects"):
        ask(LanguageModel(model="m", url=server.url), ["age 50"])
    assert (server.prompts, other.prompts) == (["user: age 50\n"], [])


def test_the_key_comes_from_the_environment(serve, monkeypatch):
    server = serve()
    settings = LanguageModel(model="m", url=server.url, api_key_variable="LIFECOURSE_TEST_KEY")
    with pytest.raises(InputError, match="holds no key"):
        ask(settings, ["age 50"])
    monkeypatch.setenv("LIFECOURSE_TEST_KEY", "made-up")
    ask(settings, ["age 50"])
    assert server.key == "Bearer made-up"
    monkeypatch.setenv("OPENAI_API_KEY", "of another account")
    ask(LanguageModel(model="m", url=server.url), ["age 50"])
    assert server.key is None


def test_a_reasoning_model_is_asked_in_its_own_way(serve):
    def answer(prompt):
        refused = [name for name in ("max_tokens", "temperature") if name in server.request]
        return (400, {"error": {"message": f"Unsupported parameter: '{refused[0]}'"}}) if refused else by_age(prompt)

    server = serve(answer)
    with closing(endpoint.Endpoint(LanguageModel(model="m", url=server.url, max_tokens=900))) as opened:
        assert [opened.ask([f"age {age}"]) for age in (50, 60)] == ["0.50", "0.60"]
    assert (server.request["max_completion_tokens"], len(server.prompts)) == (900, 2 + 2)


def test_a_busy_server_or_a_dropped_connection_is_asked_again(serve):
    replies = iter([(None, {}), (429, {}), (503, {}), completion("0.2"), (200, "a web page")])
    settings = LanguageModel(model="m", url=serve(lambda prompt: next(replies)).url)
    assert ask(settings, []) == "0.2"
    with pytest.raises(InputError, match="no chat completion"):
        ask(settings, [])


def test_a_server_that_is_down_or_silent(monkeypatch):
    monkeypatch.setattr(endpoint, "RETRIES", 0)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{ours.getsockname()[1]}/v1"
        with pytest.raises(InputError, match="Start its server"):
            ask(LanguageModel(model="m", url=url), [])
        ours.listen()
        with pytest.raises(InputError, match="Raise timeout_seconds"):
            ask(LanguageModel(model="m", url=url, timeout_seconds=0.05), [])


@pytest.mark.parametrize(
    ("reply", "probability"),
    [
        ("0.120", 0.12),
        ("**Probability: .3**", 0.3),
        ("0,25", 0.25),
        ("1e-3", 0.001),
        ("0", 0.0),
        ("Probability: 1.000", 1.0),
        *((text, None) for text in ("About 5 per 1,000 people", "3 out of 1.000", "1/1,000", "one in 1.000")),
        ("0.5%", 0.005),
        ("At age 64, with I21.9, the risk over 5 years is 12 percent.", 0.12),
        ("0.07 (7%)", 0.07),
        ("<think>0.3 or 0.4?</think>0.35", 0.35),
        ("Base rate is 0.02.</think> I cannot say.", None),
        ("Base rate is 0.02.\n</think>\n\n0.05", 0.05),
        *((text, None) for text in ("", "12", "1.5", "-0.1", "10-15%", "0.1 or 0.2", "<1%", "less than 5%")),
        *((text, None) for text in ("1 in 10", "0.5 per 1000", "between 5 and 10%", "<think>0.3", "1. See a doctor")),
    ],
)
def test_reading_a_reply(reply, probability):
    assert probability_in(reply) == probability
