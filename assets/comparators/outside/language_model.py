"""A language model as a comparator: it is told a person's history, and asked for a probability."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain

import pyarrow as pa

from lifecourse.assets.codes.outcomes import Outcome
from lifecourse.assets.comparators.comparator import NO_ROWS, write_scores
from lifecourse.assets.comparators.outside.endpoint import Endpoint, Prompt, request_body
from lifecourse.assets.comparators.outside.replies import Answer, ReplyCache, probability_in
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.manifest import digest
from lifecourse.assets.engine.versions import stored_code
from lifecourse.assets.engine.withdrawn import work_prefix
from lifecourse.assets.settings.comparators import LanguageModel
from lifecourse.models.tokens import DEATH, ICD10, system_of
from lifecourse.sql import query

_TASK = """\
This is a research exercise, and no decision about anyone's care rests on it. Act as a tool that estimates health risks.
You get a person's age and sex, their body mass index, smoking and alcohol use where known, and their past diagnoses \
as ICD-10 codes, oldest first. Estimate the probability that, within the next {years}, this person will {event}.
Reply with one number between 0 and 1 and nothing else. Do not decline and do not explain.

Person: age 57; female; body mass index normal; smoking none or rare; alcohol use moderate; diagnoses J45, K21, M17"""
# As a turn of its own, since a small model that finds the example's answer in the task repeats the task.
_EXAMPLE_ANSWER = "0.100"
_IN_WORDS = {"cvd": "cardiovascular disease"}
_UNREADABLE, _CUT_OFF = "unreadable reply", "reply cut off at max_tokens"
_PROGRESS_SECONDS = 30
_QUEUED = 5000  # a pool takes all that it is given at once


def event_in_words(outcome: str, named: Mapping[str, Outcome]) -> str:
    if outcome == DEATH:
        return "die, of any cause"
    if outcome not in named:
        return f"be diagnosed with the {'ICD-10 ' * (system_of(outcome) == ICD10)}code {outcome}"
    own, name = named[outcome], _IN_WORDS.get(outcome, outcome)
    if own != Outcome(outcome, own.codes) or any(span.system != ICD10 for span in own.codes):
        return f"have {name} ({own.in_words()})"
    return f"be diagnosed with {name} (ICD-10 codes {', '.join(map(str, own.codes))})"


def write_answers(settings: LanguageModel, events: Mapping[str, str], build: Build) -> None:
    """`events` has each outcome in words. People who are described alike are asked about once."""
    table = build.step.keys[0].table
    build.set(seed=settings.seed, n_people=settings.people or build.rows("windows"))
    if not build.rows("windows"):
        build.write(table, NO_ROWS)
        return
    build.db.execute(f"CREATE TABLE described AS {query('comparators/outside/prompt_people')}")
    descriptions = [text for (text,) in build.db.execute("SELECT DISTINCT description FROM described").fetchall()]
    years = "year" if settings.years == 1 else f"{settings.years} years"
    questions = [(description, outcome) for outcome in events for description in descriptions]
    tasks = {outcome: _TASK.format(years=years, event=event) for outcome, event in events.items()}
    prompts = [(tasks[outcome], _EXAMPLE_ANSWER, f"Person: {description}") for description, outcome in questions]

    rows = [
        (*question, *answer) for question, answer in zip(questions, _answers(build, settings, prompts), strict=True)
    ]
    types = {"description": pa.string(), "outcome": pa.string(), "score": pa.float64(), "why_missing": pa.string()}
    build.db.register("answers", pa.table(list(map(list, zip(*rows, strict=True))), pa.schema(types)))
    write_scores(build, table, query("comparators/outside/prompt_predictions"))
    _account_for_replies(build, settings, table, len(events))


def _answers(build: Build, settings: LanguageModel, prompts: Sequence[Prompt]) -> list[Answer]:
    # A hash can confirm a guessed history, so the cache lies where a withdrawal clears it.
    folder = build.store.work / f"{build.step.cohort}.replies" / work_prefix(build.store, build.step.cohort or "")
    cache = ReplyCache(folder / f"{build.step.keys[0].table}.{build.step.cutoff}.jsonl")
    code = stored_code(build.store)
    reader = code.version(code.named("probability_in"))
    requests = [digest([settings.url, request_body(settings, prompt), reader]) for prompt in prompts]
    waiting = sorted(pair for pair in zip(requests, prompts, strict=True) if pair[0] not in cache.answers)
    build.progress(
        f"{settings.model}: {len(waiting):,} prompts to send, {len(prompts) - len(waiting):,} answered before"
    )

    started = told = time.monotonic()
    endpoint, pool = Endpoint(settings), ThreadPoolExecutor(settings.requests_at_once)
    try:
        batches = (waiting[start : start + _QUEUED] for start in range(0, len(waiting), _QUEUED))
        answers = chain.from_iterable(
            pool.map(partial(_answer, endpoint), [pair[1] for pair in batch]) for batch in batches
        )
        for done, ((request, _), answer) in enumerate(zip(waiting, answers, strict=True), 1):
            cache.add(request, answer)
            if (now := time.monotonic()) - told > _PROGRESS_SECONDS:
                told, minutes = now, (now - started) / done * (len(waiting) - done) / 60
                build.progress(f"{settings.model}: {done:,} of {len(waiting):,} replies, {minutes:,.0f} min to go")
    finally:
        pool.shutdown(cancel_futures=True)
        endpoint.close()
    return [cache.answers[request] for request in requests]


def _answer(endpoint: Endpoint, prompt: Prompt) -> Answer:
    reply = endpoint.ask(prompt)
    if reply is None:
        return None, _CUT_OFF
    probability = probability_in(reply)
    return probability, _UNREADABLE if probability is None else None


def _account_for_replies(build: Build, settings: LanguageModel, table: str, n_outcomes: int) -> None:
    asked = "FROM described JOIN answers USING (description)"
    missing = dict(build.db.execute(f"SELECT why_missing, count(*) FROM ({asked}) GROUP BY 1").fetchall())
    n_people, n_read = build.rows("described"), missing.pop(None, 0)
    build.count(table, settings.model, "replies", n_people * n_outcomes, n_read, missing)
    build.note(
        table,
        f"{settings.model} was asked about {n_people:,} people. Of {n_people * n_outcomes:,} replies, "
        f"{missing.get(_UNREADABLE, 0):,} held no clear probability and {missing.get(_CUT_OFF, 0):,} were cut off at "
        f"max_tokens. The others hold {build.value(f'SELECT count(DISTINCT score) FROM ({asked})'):,} distinct values.",
    )
