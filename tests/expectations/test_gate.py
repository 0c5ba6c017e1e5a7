import subprocess
import sys

import pytest

from lifecourse.expectations import gate
from lifecourse.expectations.suite import Measure

SOUND = [Measure(f"rule {number}", number, 40) for number in range(41)]


def assert_exactly_the_measures_beyond_their_limits_fail():
    gate._verdict.cache_clear()
    for count in (41, -1, None, float("nan")):
        first, second = Measure("first", count, 40), Measure("second", 1)
        profiles = {"sound": SOUND, "none": [], "faulty": [*SOUND[:7], first, *SOUND[7:9], second]}
        assert gate.failures(profiles) == {"faulty": [first, second]}
        assert gate.failures({"sound": SOUND, "alone": [first]}) == {"alone": [first]}
        assert gate.failures({"sound": SOUND}) == {}


def test_exactly_the_measures_that_are_not_within_their_limits_fail():
    assert_exactly_the_measures_beyond_their_limits_fail()


def test_a_judge_apart_says_the_same_and_its_death_lets_nothing_through(monkeypatch):
    monkeypatch.setattr("lifecourse.expectations.judge.all_pass", None)
    with gate.judging_apart():
        assert_exactly_the_measures_beyond_their_limits_fail()
        gate._apart.kill()
        with pytest.raises(ChildProcessError):
            gate.failures({"sound": [Measure("never judged before", 1, 12_345)]})


def test_the_libraries_that_the_gate_does_not_use_are_not_loaded_and_still_work():
    code = """
import sys
from lifecourse.expectations import judge
judge.load()
assert not {"scipy.stats", "altair"} & sys.modules.keys()
from great_expectations.expectations.core.expect_column_kl_divergence_to_be_less_than import stats
import scipy.stats
assert stats.entropy is scipy.stats.entropy
"""
    subprocess.run([sys.executable, "-c", code], check=True)
