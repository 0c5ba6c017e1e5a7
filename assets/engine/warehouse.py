"""`warehouse.duckdb`: a view of every stored table, in a schema per cohort."""

import json
import sys
from collections import defaultdict
from contextlib import suppress

import duckdb

from lifecourse.assets.engine.checksums import sha256
from lifecourse.assets.engine.dictionary import DICTIONARY, as_csv
from lifecourse.assets.engine.manifest import digest
from lifecourse.assets.engine.store import Store, flush_to_disk
from lifecourse.assets.study import Study
from lifecourse.sql import identifier, path_literal

# Not hive partitioning, which would also make columns of any key=value folders above the output.
_CUTOFF_OF_FILE = r"regexp_extract(filename, 'cutoff=([^=/\\]+).data.parquet$', 1).nullif('none')::DATE"


def refresh_warehouse(study: Study) -> None:
    """Write the warehouse anew if a table has come or gone, the folder has moved, or the file was changed."""
    store = Store(study.output)
    if not store.state.is_dir():
        return
    warehouse, record = store.root / "warehouse.duckdb", store.state / "warehouse.json"
    with store.lock("warehouse"):
        dictionary = store.root / DICTIONARY
        if not dictionary.is_file() or dictionary.read_text(encoding="utf-8", errors="replace") != as_csv():
            with suppress(PermissionError):  # Windows, while a spreadsheet has it open
                store.write_text(dictionary, as_csv())
        statements = _statements(store, study)
        with suppress(OSError, ValueError):
            if json.loads(record.read_bytes()) == [digest(statements), sha256(warehouse)]:
                return
        aside = store.state / "new" / warehouse.name
        aside.parent.mkdir(exist_ok=True)
        for leftover in aside.parent.iterdir():
            leftover.unlink()
        with duckdb.connect(aside, config={"autoinstall_known_extensions": False, "threads": 1}) as db:
            for statement in statements:
                # A table damaged by hand has no view until a run mends it.
                with suppress(duckdb.InvalidInputException, duckdb.IOException, duckdb.SerializationException):
                    db.execute(statement)
        flush_to_disk(aside)
        written = sha256(aside)
        try:
            # The log of someone who wrote to the old file would be replayed onto the new one.
            warehouse.with_suffix(".duckdb.wal").unlink(missing_ok=True)
            aside.replace(warehouse)
        except PermissionError:  # Windows, while someone has it open
            print(f"{warehouse} is in use, so a later command will add the new tables to it.", file=sys.stderr)
            return
        store.write_text(record, json.dumps([digest(statements), written]))


def _statements(store: Store, study: Study) -> list[str]:
    statements = []
    for cohort in study.cohorts:
        statements.append(f"CREATE SCHEMA IF NOT EXISTS {identifier(cohort)}")
        keys = defaultdict(list)
        for key in store.stored_keys(cohort):
            if store.data(key).is_file():
                keys[key.table].append(key)
        for table, parts in keys.items():
            files = ", ".join(path_literal(store.data(key)) for key in parts)
            columns = f"*, {_CUTOFF_OF_FILE} AS cutoff" if parts[0].cutoff else "*"
            statements.append(
                f"CREATE VIEW {identifier(cohort)}.{identifier(table)} AS SELECT {columns} "
                f"FROM read_parquet([{files}], hive_partitioning = false, union_by_name = true)"
            )
    return statements
