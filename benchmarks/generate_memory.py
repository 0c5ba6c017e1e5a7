"""Peak memory of `lifecourse generate`, for a cohort and for one ten times as large.

    python benchmarks/generate_memory.py MODEL [--people 40000]

The status is 1 if the larger takes over a tenth more.
"""

import argparse
import sys
import tempfile

from measuring import measure, print_costs

MOST_GROWTH = 1.1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--people", type=int, default=40_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        command = (sys.executable, "-m", "lifecourse", "generate", arguments.model, folder, "--people")
        costs = {f"{n:,} people": measure(*command, str(n)) for n in (arguments.people, 10 * arguments.people)}
    print_costs("lifecourse generate", costs, next(iter(costs)))
    small, large = (cost.peak_gb for cost in costs.values())
    print(f"\nPeak memory, large over small: {large / small:.2f}")
    sys.exit(large > MOST_GROWTH * small)


if __name__ == "__main__":
    main()
