"""Whether each stored table is fresh, stale, failed or missing, and why."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from lifecourse.assets.engine.checksums import checksum
from lifecourse.assets.engine.manifest import Manifest, Recipe, digest
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.engine.store import WITHDRAWN_MARK, Store, files_in
from lifecourse.assets.engine.versions import stored_code
from lifecourse.assets.errors import InputError


@dataclass(frozen=True)
class Verdict:
    state: Literal["fresh", "stale", "failed", "missing"]
    reason: str = ""


FRESH = Verdict("fresh")


def recipe_of(store: Store, step: Step) -> Recipe:
    inputs = {}
    for key in step.inputs:
        manifest = store.manifest(key)
        if manifest and manifest.rows == 0 and step.training_version:
            continue  # so a release that gives training a new table retrains only the cohorts that fill it
        inputs[str(key)] = manifest and (manifest.account_hash() if step.reads_manifests else manifest.content_hash)
    return Recipe(
        inputs={name: value or "missing" for name, value in inputs.items()},
        files={name: checksum(store, path) for name, path in step.files().items()},
        settings={name: digest(value) for name, value in step.settings.items()},
        code=stored_code(store).version_of(step),
        withdrawals=step.withdrawals(),
    )


def is_intact(store: Store, key: Key, manifest: Manifest) -> bool:
    """Whether the files are the ones that passed the gate."""
    if manifest.rows is None:
        files = {name: path for name, path in files_in(store.folder(key)).items() if _must_match(name, manifest)}
    else:
        files = {path.name: path for path in [store.data(key)] if path.is_file()}
    return {name: checksum(store, path) for name, path in files.items()} == manifest.checksums


def _must_match(name: str, manifest: Manifest) -> bool:
    """Whether a file counts towards its folder's integrity.

    A user's file beside a model or the report does no harm. One in an export could be read as part of it.
    """
    is_hidden = any(part.startswith(".") for part in name.split("/"))
    return name in (*manifest.checksums, WITHDRAWN_MARK) or (manifest.holds_ids and not is_hidden)


def what_changed(old: Recipe, new: Recipe) -> str | None:
    if old.withdrawals != new.withdrawals:
        return "the withdrawals have changed"
    for kind, before, after in (
        ("file", old.files, new.files),
        ("setting", old.settings, new.settings),
        ("input", old.inputs, new.inputs),
    ):
        for name in sorted(before.keys() | after.keys()):
            if before.get(name) != after.get(name):
                how = "is new" if name not in before else "is gone" if name not in after else "has changed"
                return f"the {kind} {name} {how}"
    return None if old.code == new.code else "the code that builds it has a new version"


class Freshness:
    """The state of each table at one moment. Verdicts are cached, so make a new one after anything is built."""

    def __init__(self, store: Store, step_of: Mapping[Key, Step]) -> None:
        self._store = store
        self._step_of = step_of
        self._verdicts: dict[Key, Verdict] = {}
        self._recipes: dict[Key, Recipe | str] = {}

    def of(self, key: Key) -> Verdict:
        """The state of a table, and the reason unless it is fresh."""
        if key not in self._verdicts:
            self._verdicts |= self._judge(self._step_of[key])
        return self._verdicts[key]

    def is_fresh(self, step: Step) -> bool:
        return all(self.of(key) == FRESH for key in step.keys)

    def version(self, step: Step) -> str:
        """Changes with the step's code, settings, outside files and withdrawals; not with its inputs or any path."""
        recipe = self._recipe(step)
        return "unreadable" if isinstance(recipe, str) else digest(recipe.model_dump(exclude={"inputs"}))[:16]

    def unready_input(self, step: Step) -> Key | None:
        return next((key for key in step.inputs if self.of(key) != FRESH), None)

    def first_cause(self, key: Key) -> Key:
        """The table furthest upstream that keeps this one from being fresh, which may be itself."""
        unready = self.unready_input(self._step_of[key])
        return self.first_cause(unready) if unready else key

    def has_other_files(self, key: Key) -> bool:
        """Whether the files outside the store that a table was built from have since been replaced."""
        recipe, manifest = self._recipe(self._step_of[key]), self._store.manifest(key)
        return manifest is not None and (isinstance(recipe, str) or recipe.files != manifest.recipe.files)

    def _recipe(self, step: Step) -> Recipe | str:
        """The step's current recipe, or the error message if its outside files cannot be read."""
        if step.keys[0] not in self._recipes:
            try:
                self._recipes[step.keys[0]] = recipe_of(self._store, step)
            except (InputError, OSError) as error:
                self._recipes[step.keys[0]] = str(error)
        return self._recipes[step.keys[0]]

    def _judge(self, step: Step) -> dict[Key, Verdict]:
        recipe = self._recipe(step)
        verdicts = {key: self._judge_stored(key, recipe) for key in step.keys}
        unready = self.unready_input(step)
        sibling = next((key for key, verdict in verdicts.items() if verdict != FRESH), None)
        if unready:
            knock_on = Verdict("stale", f"it is made from {unready}, which is {self.of(unready).state}")
        elif sibling is None:
            return verdicts
        elif failure := self._failure(step, recipe):
            return dict.fromkeys(verdicts, Verdict("failed", failure))
        else:
            knock_on = Verdict("stale", f"it is built together with {sibling}, which is {verdicts[sibling].state}")
        return {key: knock_on if verdict == FRESH else verdict for key, verdict in verdicts.items()}

    def _judge_stored(self, key: Key, recipe: Recipe | str) -> Verdict:
        manifest = self._store.manifest(key)
        if manifest is None and self._store.data(key).exists():
            return Verdict("stale", "its manifest is missing or damaged")
        if manifest is None:
            return Verdict("missing", "it has not been built")
        if manifest.withdrawn_from:
            return Verdict("stale", "someone has withdrawn since it was built")
        if manifest.rows is not None and not self._store.data(key).exists():
            return Verdict("missing", "its file has been deleted")
        if not is_intact(self._store, key, manifest):
            return Verdict("stale", "its files are not the ones that were checked")
        if manifest.is_preliminary:
            return Verdict("stale", "it is a first version, made before the later parts of the study")
        change = recipe if isinstance(recipe, str) else what_changed(manifest.recipe, recipe)
        return Verdict("stale", change) if change else FRESH

    def _failure(self, step: Step, recipe: Recipe | str) -> str | None:
        """The error message of the last attempt, unless the recipe has changed since."""
        with suppress(OSError, ValueError):
            tried, message = json.loads(self._store.failure(step.keys[0]).read_bytes())
            if tried == (None if isinstance(recipe, str) else digest(recipe)):
                return str(message)
        return None
