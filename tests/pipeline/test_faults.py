import subprocess
import sys
from pathlib import Path


def test_a_few_kills_of_the_store_and_of_the_pipeline_are_recovered_from():
    command = [sys.executable, Path(__file__).parents[1] / "faults.py", "--store", "10", "--pipeline", "2"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "store recovered from 10 kills" in result.stdout and "pipeline recovered from 2 kills" in result.stdout
