"""The gate: which measures of a table's profile Great Expectations refuses."""

import json
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache

from lifecourse.expectations import judge
from lifecourse.expectations.suite import Measure

_apart: "subprocess.Popen[str] | None" = None


def failures(profiles: Mapping[str, Sequence[Measure]]) -> dict[str, list[Measure]]:
    """The measures that are over their limit, for each table that has any."""
    if _all_pass([measure for measures in profiles.values() for measure in measures]):
        return {}
    judged = {table: _over_limit(measures) for table, measures in profiles.items()}
    return {table: failed for table, failed in judged.items() if failed}


def plain_failures(profiles: Mapping[str, Sequence[Measure]]) -> dict[str, list[Measure]]:
    """The same verdict where nothing is published. The library takes longer to load than a prediction takes."""
    judged = {table: [m for m in measures if not 0 <= m.count <= m.allowed] for table, measures in profiles.items()}
    return {table: failed for table, failed in judged.items() if failed}


@contextmanager
def judging_apart() -> Iterator[None]:
    """Meanwhile the judge is a process of its own, so that another core loads it while this one gets on."""
    global _apart
    command = [sys.executable, "-P", "-m", judge.__name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdin
        _apart = process
        try:
            yield
        finally:
            _apart = None
            process.kill()
            with suppress(OSError):  # it holds a question that a dead judge did not take
                process.stdin.close()


def _over_limit(measures: Sequence[Measure]) -> list[Measure]:
    """By halving, since a validation takes as long for one measure as for a thousand."""
    if _all_pass(measures):
        return []
    half = len(measures) // 2
    return _over_limit(measures[:half]) + _over_limit(measures[half:]) if half else list(measures)


def _all_pass(measures: Sequence[Measure]) -> bool:
    return not measures or _verdict(frozenset((measure.count, measure.allowed) for measure in measures))


@lru_cache(maxsize=256)
def _verdict(counts: frozenset[tuple[int, int]]) -> bool:
    """Remembered, as most tables have the same counts: no fault, where none is allowed."""
    if _apart is None:
        return judge.all_pass(counts)
    assert _apart.stdin and _apart.stdout
    question = json.dumps(list(counts), default=float) + "\n"
    with suppress(OSError):
        _apart.stdin.write(question)
        _apart.stdin.flush()
    verdict, _, answered = _apart.stdout.readline().partition(" ")
    if answered != question:
        raise ChildProcessError("the process of Great Expectations has ended")
    return verdict == judge.PASSED
