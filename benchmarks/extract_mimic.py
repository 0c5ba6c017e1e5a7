"""Extraction of a simulated MIMIC-IV of the size of release 3.1, and of a tenth, beside a bare DuckDB read.

    python benchmarks/extract_mimic.py SCRATCH [--scale 1]

The extracts (0.2 GB) are written under SCRATCH once, and used again.
"""

import argparse
import sys
from pathlib import Path

from measuring import measure, measure_extraction, print_costs, remove_tables

from lifecourse.simulator import simulate

PATIENTS = 364_627

# Every row of the four files, parsed and stored, with no rule and no check.
BARE_READ = """
import sys, duckdb
db = duckdb.connect(config={"memory_limit": "2GB", "preserve_insertion_order": False})
for name in ("patients", "admissions", "diagnoses_icd", "transfers"):
    db.read_csv(f"{sys.argv[1]}/{name}.csv.gz").write_parquet(f"{sys.argv[2]}/bare.parquet")
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--scale", type=float, default=1, help="the share of release 3.1 to simulate")
    arguments = parser.parse_args()
    for patients in (round(PATIENTS * arguments.scale / 10), round(PATIENTS * arguments.scale)):
        folder = arguments.scratch / f"mimic-{patients}"
        if not (folder / "study.toml").exists():
            simulate("mimic", folder, patients, 0, "3.1", never_admitted_share=0.387, diagnoses_per_admission=11.66)
            remove_tables(folder / "hosp", "prescriptions*", "procedures*", "labevents*", "omr*")
        costs = {
            "bare DuckDB read": measure(sys.executable, "-c", BARE_READ, folder / "hosp", arguments.scratch),
            "run --until extract": measure_extraction(folder),
        }
        print_costs(f"{patients:,} simulated patients", costs, "bare DuckDB read")


if __name__ == "__main__":
    main()
