"""The version of a step's code: a hash of all that its body, its suites and the engine can reach."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache, cached_property, partial
from importlib import import_module
from pathlib import Path
from types import FunctionType, MethodType

from lifecourse.assets.engine.code_graph import PACKAGE, SUFFIXES, CodeGraph
from lifecourse.assets.engine.manifest import digest
from lifecourse.assets.engine.step import Step
from lifecourse.assets.engine.store import Store
from lifecourse.expectations.suite import Column, Rule

# Every step runs through these functions. They are found by name, so their files can move.
ENGINE = ("bring_up_to_date", "load_study")
_LAYERS = ("assets", "expectations", "models", "sql")


class Code:
    def __init__(self, graph: CodeGraph) -> None:
        self.graph = graph
        self._versions: dict[frozenset[str], str] = {}

    @cached_property
    def _engine(self) -> list[str]:
        return self.named(*ENGINE)

    def named(self, *names: str) -> list[str]:
        found = [node for name in names for node in self.graph.definitions_of(name)]
        if len(found) != len(names):
            raise LookupError(f"each of {names} must be defined once")
        return found

    def reach(self, roots: Iterable[str]) -> set[str]:
        reached, waiting = set[str](), set(roots)
        while waiting:
            reached |= waiting
            waiting = {used for node in waiting for used in self.graph[node].uses} - reached
        return reached

    def version(self, roots: Iterable[str]) -> str:
        roots = frozenset(roots)
        if roots not in self._versions:
            self._versions[roots] = digest(sorted({self.graph[node].hash for node in self.reach(roots)}))
        return self._versions[roots]

    def whole_version(self) -> str:
        return self.version(self.graph)

    def roots_of(self, step: Step) -> set[str]:
        return {part for part in _parts((step.build, step.outputs)) if part in self.graph}

    def version_of(self, step: Step) -> str:
        return step.training_version or self._version_of_parts(list(_parts((step.build, step.outputs))))

    def _version_of_parts(self, parts: list[str]) -> str:
        roots = [part for part in parts if part in self.graph]
        # Order matters, since two steps can get the same functions and values as different arguments.
        given = [self.graph[part].hash if part in self.graph else part for part in parts]
        return digest([given, self.version([*roots, *self._engine])])


class _StoredCode(Code):
    """Parsing takes seconds, so versions are kept in the output folder until a source file changes."""

    def __init__(self, store: Store) -> None:
        super().__init__(parsed_code().graph)
        self._store, self._record = store, store.state / "code_versions.json"
        self._known: dict[str, str] = {}
        with suppress(OSError, ValueError):
            made_from, versions = json.loads(self._record.read_bytes())
            self._known = versions if made_from == _sources()[1] else {}

    def whole_version(self) -> str:
        return self._remembered("whole", parsed_code().whole_version)

    def _version_of_parts(self, parts: list[str]) -> str:
        return self._remembered(digest(parts), partial(parsed_code()._version_of_parts, parts))

    def _remembered(self, name: str, work_out: Callable[[], str]) -> str:
        if (version := self._known.get(name)) is None:
            version = work_out()
            self._known = self._known | {name: version}  # a new one, as another thread may be writing the old
            if self._store.state.is_dir():
                with suppress(OSError):  # `status` must work on a read-only or full disk
                    self._store.write_text(self._record, json.dumps([_sources()[1], self._known]))
        return version


def _parts(value: object) -> Iterator[str]:
    """The graph's names for the definitions behind a function or object, and the plain values bound to it."""
    if value is None or isinstance(value, str | int | float):
        yield repr(value)
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _parts(item)
    elif isinstance(value, Mapping):
        yield from _parts(list(value.items()))
    elif isinstance(value, partial):
        yield from _parts((value.func, value.args, value.keywords))
    elif isinstance(value, MethodType):
        yield from _parts(value.__func__)
    elif isinstance(value, FunctionType | type):
        if value.__module__.startswith(f"{PACKAGE}."):
            yield f"{value.__module__}:{value.__qualname__.partition('.')[0]}"
    elif isinstance(value, Column | Rule):
        yield from _remembered_parts(value)
    elif not isinstance(value, Step):  # another step counts as an input
        yield from _parts_of_object(value)


def _parts_of_object(value: object) -> tuple[str, ...]:
    held = [getattr(value, field.name) for field in fields(value)] if is_dataclass(value) else []
    return tuple(_parts([type(value), held]))


_remembered_parts = cache(_parts_of_object)


def source_texts() -> dict[str, str]:
    """The text of each source and data file, by its path in the installed package."""
    texts = {}
    for package in (PACKAGE, *(f"{PACKAGE}.{layer}" for layer in _LAYERS)):
        root = import_module(package).__path__[0]
        for folder, _, names in os.walk(root):
            place = package.replace(".", "/") + folder.removeprefix(root).replace(os.sep, "/")
            for name in names:
                if name.endswith(SUFFIXES) and not name.startswith("."):
                    texts[f"{place}/{name}"] = Path(folder, name).read_text(encoding="utf-8")
    return texts


@cache
def _sources() -> tuple[dict[str, str], str]:
    texts = source_texts()
    return texts, digest(texts)


@cache
def parsed_code() -> Code:
    return Code(CodeGraph(_sources()[0]))


@cache
def stored_code(store: Store) -> Code:
    return _StoredCode(store)
