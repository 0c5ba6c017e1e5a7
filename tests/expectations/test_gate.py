import subprocess
import sys

import pytest

from lifecourse.expectations import gate
from lifecourse.expectations.suite import Measure

SOUND = [Measure(f"rule {number}", number, 40) for number in range(41)]


@pytest.mark.parametrize("count", [41, -1, None, float("nan")])
def test_exactly_the_measures_that_are_not_within_their_limits_fail(count):
    first, second = Measure("first", count, 40), Measure("second", 1)
    profiles = {"sound": SOUND, "none": [], "faulty": [*SOUND[:7], first, *SOUND[7:9], second]}
    assert gate.failures(profiles) == {"faulty": [first, second]}
    assert gate.failures({"sound": SOUND, "alone": [first]}) == {"alone": [first]}
    assert gate.failures({"sound": SOUND}) == {}


def test_the_libraries_that_the_gate_does_not_use_are_not_loaded_and_still_work():
    code = """
import sys
from lifecourse.expectations import gate
gate.load()
assert not {"scipy.stats", "altair"} & sys.modules.keys()
from great_expectations.expectations.core.expect_column_kl_divergence_to_be_less_than import stats
import scipy.stats
assert stats.entropy is scipy.stats.entropy
"""
    subprocess.run([sys.executable, "-c", code], check=True)
