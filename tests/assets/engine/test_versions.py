"""Changes are planted in the texts of the source files, from which the versions of all steps are worked out again."""

import ast
import json
import re
import sys
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest
from every_step import every_step
from studies import build, events_study, random_population
from training_code import RECORD, changes, training_code

from lifecourse.assets.engine import freshness
from lifecourse.assets.engine.code_graph import CodeGraph
from lifecourse.assets.engine.step import Key
from lifecourse.assets.engine.versions import ENGINE, Code, parsed_code, source_texts
from lifecourse.assets.plan import Plan, build_in_turn
from lifecourse.assets.study import load_study

TEXTS = source_texts()


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    return every_step(tmp_path_factory.mktemp("every"))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A small study, with the functions that ran and the queries that were read in each of its steps."""
    cohort, delphi = {"cutoffs": [date(2019, 1, 1)]}, {"steps": 2, "sizes": [{"layers": 1, "width": 8}]}
    study = events_study(tmp_path_factory.mktemp("built"), *random_population(40), cohort, delphi=delphi)
    plan, ran = Plan(load_study(study)), {}

    def watched(step):
        def note(frame, event, argument):
            module = frame.f_globals.get("__name__", "")
            if module.startswith("lifecourse.") and frame.f_code.co_name != "<module>":
                seen.add(f"{module}:{frame.f_code.co_qualname.partition('.')[0]}")
                if (module, frame.f_code.co_name) == ("lifecourse.sql", "query"):
                    seen.add(f"lifecourse/sql/{frame.f_locals['name']}.sql")

        seen = ran[step.keys[0]] = set()
        return note

    for step in plan.select("split"):
        tracer = sys.gettrace()
        sys.settrace(watched(step))
        try:
            assert not next(build_in_turn(plan, [step])).error
        finally:
            sys.settrace(tracer)
    build(study, "model")
    return plan, ran


def planted(pattern, replacement):
    """The code with a change in the one file that has the pattern."""
    ((path, text),) = ((path, text) for path, text in TEXTS.items() if re.search(pattern, text))
    return Code(CodeGraph(TEXTS | {path: re.sub(pattern, replacement, text, count=1)}))


def with_new_version(code, steps):
    return {key.table for s in steps for key in s.keys if code.version_of(s) != parsed_code().version_of(s)}


def trainings_to_acknowledge(code, steps):
    return {version.split()[0] for version in changes(training_code(parsed_code(), steps), training_code(code, steps))}


def test_a_change_to_training_has_a_new_version_or_is_acknowledged(steps):
    changed = changes(json.loads(RECORD.read_bytes()), training_code(parsed_code(), steps))
    assert not changed, (
        f"The code of training has changed: {changed}. If users' models should be trained again, raise its "
        "TRAINING_VERSION. Then, or if they should not, run `make acknowledge-training`."
    )


def test_comments_docstrings_and_formatting_in_every_file_leave_every_table_fresh(steps, built, monkeypatch):
    def reworded(path, text):
        if path.endswith(".py"):
            return '"""Reworded."""\n# A comment.\n' + ast.unparse(ast.parse(text))
        if path.endswith(".sql"):
            return "-- It's a comment.\n/* And\nanother. */\n" + text.replace("\nFROM", "\n\n   from")
        return {"js": "// More.\n", "css": "/* More. */\n", "html": "{# More. #}\n"}.get(path.split(".")[-1], "") + text

    code = Code(CodeGraph({path: reworded(path, text) for path, text in TEXTS.items()}))
    assert with_new_version(code, steps) == trainings_to_acknowledge(code, steps) == set()
    monkeypatch.setattr(freshness, "stored_code", lambda store: code)
    assert all(map(built[0].freshness().is_fresh, built[0].select("model")))


def test_moving_modules_and_queries_changes_no_version(steps):
    def moved(text):
        text = re.sub(r"\bextract/(centres|denmark)\b", r"elsewhere/\1", text)
        return re.sub(r"lifecourse([./])models[./]delphi\b", r"lifecourse\1models\1renamed", text)

    def moved_file(path):
        return path if path.startswith("lifecourse/assets") else moved(path)

    texts = {moved_file(path): moved(text) if path.endswith(".py") else text for path, text in TEXTS.items()}
    assert len(texts.keys() - TEXTS.keys()) > 20
    code = Code(CodeGraph(texts))
    assert with_new_version(code, steps) == trainings_to_acknowledge(code, steps) == set()


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [(r"self\._dropped\[reason\] \+= 1", "self._dropped[reason] += 2"), (r"MACRO bare_id\(", "MACRO bare_id(more, ")],
    ids=["engine", "macro"],
)
def test_a_change_to_shared_code_reaches_every_table_and_no_model(steps, built, monkeypatch, pattern, replacement):
    code = planted(pattern, replacement)
    trained = {key.table for step in steps if step.training_version for key in step.keys}
    assert trained == {"delphi", "synthetic_delphi", "behrt", "behrt_measures"}
    assert with_new_version(code, steps) == {key.table for step in steps for key in step.keys} - trained
    assert trainings_to_acknowledge(code, steps) == {"Delphi", "BEHRT"}
    monkeypatch.setattr(freshness, "stored_code", lambda store: code)
    assert "new version" in built[0].freshness().of(Key("c", "people")).reason


def test_a_change_to_a_suite_reaches_its_table_alone(steps):
    def stricter(step):
        (suite,) = step.outputs
        return replace(step, outputs=(replace(suite, rules=(replace(suite.rules[0], violation="step < 1"),)),))

    code = planted(r'"step < 0"', '"step < 1"')
    curve = next(step for step in steps if step.keys[0].table == "training_curve")
    assert code.version_of(stricter(curve)) != parsed_code().version_of(curve)
    assert with_new_version(code, steps) <= {"training_curve", "report"}
    assert not trainings_to_acknowledge(code, steps)


def test_a_change_to_the_loss_must_be_acknowledged_and_leaves_the_cohort_alone(steps):
    (path,) = (path for path in TEXTS if Path(path).match("models/delphi/loss*.py"))
    code = Code(CodeGraph(TEXTS | {path: TEXTS[path].replace("    return ", "    return 2 * ")}))
    assert trainings_to_acknowledge(code, steps) == {"Delphi"}
    assert not {"people", "sequences", "delphi", "next_visit"} & with_new_version(code, steps)


def test_a_step_reaches_all_that_ran_in_it(built):
    plan, ran = built
    code = parsed_code()
    for key, seen in ran.items():
        step = plan.step_of[key]
        # Judging a step's inputs lists the extract's files, by its source's code.
        roots = [root for each in [*plan.with_inputs([step])[:1], step] for root in code.roots_of(each)]
        reached = code.reach([*roots, *code.named(*ENGINE, "extract_steps", "build_in_turn")])
        assert len(seen) > 20 and seen.intersection(code.graph) <= reached, key


def test_every_query_is_reached_from_some_code():
    """But for the recipes, which `init` copies into a study, where they are the user's files."""
    queries = {path for path in TEXTS if path.endswith(".sql") and "/commands/recipes/" not in path}
    assert queries <= {used for node in parsed_code().graph.values() for used in node.uses}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("from numpy import mean\ndef f(): return mean", "from statistics import mean\ndef f(): return mean"),
        ("def f():\n from .b import g\n return g, h", "def f():\n from .c import g\n return g, h"),
        ("from . import b\ndef f(): return b.g()", "from . import c as b\ndef f(): return b.g()"),
        ("T = {}\nT['a'] = 1\ndef f(): return T", "T = {}\nT['a'] = 2\ndef f(): return T"),
        ("def f(): 0\n@f.register\ndef _(): return 1", "def f(): 0\n@f.register\ndef _(): return 2"),
        ("def f(a):\n if a: a()\n a()", "def f(a):\n if a:\n  a()\n  a()"),
        ("def f(): return query('one')", "def f(): return query('two')"),
    ],
)
def test_a_change_that_is_easy_to_miss_gives_a_new_version(before, after):
    others = {
        "lifecourse/b.py": "def g(): return 1",
        "lifecourse/c.py": "def g(): return 2",
        "lifecourse/engine.py": "\n".join(f"{name} = 0" for name in ENGINE),
        "lifecourse/sql/one.sql": "SELECT '-- A'",
        "lifecourse/sql/two.sql": "SELECT '-- a'",
    }
    versions = {
        Code(CodeGraph(others | {"lifecourse/a.py": text})).version(["lifecourse.a:f"]) for text in (before, after)
    }
    assert len(versions) == 2
