"""The demo from nothing to its report, and a rerun with nothing to do.

.venv/bin/python benchmarks/demo.py
"""

import sys
import tempfile

from measuring import measure, print_costs

with tempfile.TemporaryDirectory() as folder:
    lifecourse = (sys.executable, "-m", "lifecourse")
    costs = {"the demo": measure(*lifecourse, "demo", folder), "a rerun": measure(*lifecourse, "run", folder)}
print_costs("Three simulated cohorts", costs, baseline="the demo")
