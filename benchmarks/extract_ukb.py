"""Extraction of a UK Biobank main table against a bare DuckDB UNPIVOT of its dates alone.

    python benchmarks/extract_ukb.py SCRATCH [SCALE] [--all]

At scale 1 the table has 500,000 people with 25 first occurrences each in 2,500 columns, and SCRATCH needs 6 GB.
`--all` adds a tenth of the size, an UNPIVOT of every column, and chunked pandas. Extracts in SCRATCH are used again.
"""

import argparse
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
from measuring import Cost, measure, measure_extraction, print_costs, remove_tables

from lifecourse.assets.study import load_study
from lifecourse.simulator import simulate

PEOPLE = 500_000
COLUMNS = 2_500
FIRST_OCCURRENCES = 25
DATES_ALONE = "bare UNPIVOT of the dates alone"
PANDAS_ROWS = 3_000

# It writes one long table and checks nothing. Columns of several types can be unpivoted together only as text.
_BARE = """
import os, sys, duckdb
path, threads, memory, *dates = sys.argv[1:]
os.chdir(os.path.dirname(path))
with open(path, encoding="utf-8") as file:
    names = file.readline().split()
types = dict.fromkeys(names, "VARCHAR") | dict.fromkeys(dates, "DATE")
wanted = ", ".join(f'"{name}"' for name in (["f.eid", *dates] if dates else names))
duckdb.connect(config={"threads": threads, "memory_limit": memory, "preserve_insertion_order": False}).execute(f'''
    COPY (
        UNPIVOT (
            SELECT {wanted}
            FROM read_csv(
                '{os.path.basename(path)}', delim = '\\t', quote = '', header = true, nullstr = 'NA',
                auto_detect = false, columns = {types}
            )
        ) ON COLUMNS(* EXCLUDE "f.eid") INTO NAME field VALUE value
    ) TO '.bare.parquet'
''')
os.remove(".bare.parquet")
"""


def first_occurrence_dates(table: Path) -> list[str]:
    with table.open(encoding="utf-8") as file:
        names = file.readline().split()[1:]
    return [name for name in names if (field := int(name.split(".")[1])) >= 130_000 and field % 2 == 0]


def measure_bare(table: Path, dates: list[str]) -> Cost:
    """Of every column, or of `dates` alone with their type declared."""
    run = load_study(table.parent / "study.toml").run
    limits = str(run.machine_threads), f"{int(run.memory_gb * 1000)}MB"
    return measure(sys.executable, "-c", _BARE, table, *limits, *dates)


def pandas_seconds_per_row(table: Path, in_place: bool) -> float:
    """The method of Delphi's example_ukb_to_bin notebook, for the first occurrences alone: chunks of 1,000 rows, each
    date column turned into ages, and then into rows. The notebook stores each step in the chunk, which is slow."""
    dates, events, rows, start = first_occurrence_dates(table), [], 0, time.perf_counter()
    warnings.simplefilter("ignore", pd.errors.PerformanceWarning)
    chunks = pd.read_csv(table, sep="\t", quoting=3, index_col=0, chunksize=1_000, nrows=PANDAS_ROWS, low_memory=False)
    for chunk in chunks:
        rows += len(chunk)
        birth = pd.to_datetime({"year": chunk["f.34.0.0"], "month": chunk["f.52.0.0"], "day": 1})
        ages = chunk[dates].copy()
        for step in (
            partial(pd.DataFrame.apply, func=pd.to_datetime, format="%Y-%m-%d"),
            partial(pd.DataFrame.sub, other=birth, axis=0),
            partial(pd.DataFrame.apply, func=lambda age: age.dt.days),
        ):
            if in_place:
                ages[dates] = step(ages[dates])
            else:
                ages = step(ages)
        events += [ages[name].dropna().reset_index().to_numpy() for name in dates]
    return (time.perf_counter() - start) / rows


def compare(scratch: Path, people: int, with_every_column: bool) -> tuple[Path, float]:
    """Print the costs, and return the table and the seconds of its extraction."""
    folder = scratch / f"ukb-{people}-{FIRST_OCCURRENCES}"
    if not (folder / "study.toml").exists():  # which is written last
        simulate("ukb", folder, people, 0, columns=COLUMNS, first_occurrences=FIRST_OCCURRENCES)
        remove_tables(folder, "hesin*", "gp_*")
    table = folder / "ukb_simulated.tab"
    costs = {"bare UNPIVOT": measure_bare(table, [])} if with_every_column else {}
    costs[DATES_ALONE] = measure_bare(table, first_occurrence_dates(table))
    costs["run --until extract"] = extraction = measure_extraction(folder)
    n_found = pq.read_metadata(folder / "out/ukb/first_occurrences/data.parquet").num_rows
    title = f"UK Biobank, simulated, {people:,} people with {n_found / people:.1f} first occurrences each"
    print_costs(title, costs, DATES_ALONE)
    return table, extraction.seconds


def main(scratch: Path, people: int, with_all: bool) -> None:
    table, seconds = compare(scratch, people, with_all)
    if not with_all:
        return
    _, for_a_tenth = compare(scratch, people // 10, True)
    print(f"\nTen times the rows took {seconds / for_a_tenth:.1f} times as long.")
    for name, in_place in {"as in the notebook": True, "without storing its steps": False}.items():
        pandas = pandas_seconds_per_row(table, in_place) * people
        print(f"Chunked pandas {name}, scaled from a part: {pandas:,.0f} s, {pandas / seconds:.0f} times as long.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("scale", type=float, nargs="?", default=1)
    parser.add_argument("--all", action="store_true")
    arguments = parser.parse_args()
    main(arguments.scratch.resolve(), round(PEOPLE * arguments.scale), arguments.all)
