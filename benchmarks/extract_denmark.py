"""Extraction of a national Danish delivery against a bare DuckDB join and group-by of the same files.

    python benchmarks/extract_denmark.py SCRATCH [SCALE]

At scale 1 the extract has 2 million people and 60 million diagnoses, and SCRATCH needs 15 GB. A tenth of the size is
measured too. Extracts that are in SCRATCH already are used again.
"""

import sys
from pathlib import Path

from measuring import Cost, measure, measure_extraction, print_costs, remove_tables

from lifecourse.assets.study import load_study
from lifecourse.simulator import simulate

PEOPLE = 2_000_000
DIAGNOSES_PER_PERSON = 30

# It reads five columns and writes one table: no discharge dates, types, map, people or checks.
_BARE = """
import os, sys, duckdb
os.chdir(sys.argv[1])
config = {"threads": sys.argv[2], "memory_limit": sys.argv[3], "temp_directory": ".spill"}
duckdb.connect(config={**config, "preserve_insertion_order": False}).execute('''
    COPY (
        SELECT pnr, c_diag, min(d_inddto) AS date
        FROM read_csv('lpr_adm.csv', types = {pnr: 'VARCHAR', recnum: 'VARCHAR', d_inddto: 'DATE'})
        JOIN read_csv('lpr_diag.csv', types = {recnum: 'VARCHAR', c_diag: 'VARCHAR'}) USING (recnum)
        GROUP BY pnr, c_diag
    ) TO '.bare.parquet'
''')
os.remove(".bare.parquet")
"""


def measure_bare(folder: Path) -> Cost:
    run = load_study(folder / "study.toml").run
    return measure(sys.executable, "-c", _BARE, folder, str(run.machine_threads), f"{int(run.memory_gb * 1000)}MB")


def main(scratch: Path, scale: float) -> None:
    seconds = []
    for people in (round(PEOPLE * scale / 10), round(PEOPLE * scale)):
        folder = scratch / f"denmark-{people}"
        if not (folder / "SIMULATED.json").exists():
            simulate("denmark", folder, people, 0, diagnoses_per_person=DIAGNOSES_PER_PERSON)
            remove_tables(folder, "lmdb*", "lab_*")
        costs = {"bare DuckDB": measure_bare(folder), "run --until extract": measure_extraction(folder)}
        print_costs(f"Denmark, simulated, {people:,} people", costs, "bare DuckDB")
        seconds.append(costs["run --until extract"].seconds)
    print(f"\nTen times the rows took {seconds[1] / seconds[0]:.1f} times as long.")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), float(sys.argv[2]) if len(sys.argv) > 2 else 1)
