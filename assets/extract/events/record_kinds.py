"""Which events are diagnoses, drugs, procedures and measurements."""

import re
from collections import Counter

import pyarrow as pa

from lifecourse.assets.codes.record_tokens import kind_of_system
from lifecourse.assets.engine.build import Build
from lifecourse.sql import query

_WORDS = {
    "diagnosis": "diagnos[ie]s|diag|dx|conditions?|diseases?",
    "drug": "drugs?|drugexposure|medications?|medicines?|meds?|prescriptions?|rx|vaccin.*",
    "procedure": "proc(edures?)?|operations?|surgery",
    "measurement": "measure(ments?)?|labs?|laboratory|lab(test|result)s?|tests?|vital(sign)?s?|biomarkers?",
}


def sort_events(build: Build) -> Counter[str]:
    """Make the view `events_of_kinds`, which is `events_file` with a kind for every row, and count each kind."""
    build.view("seeming_events", query("extract/events/seeming_events"))
    given = build.db.execute("SELECT kind, system, seems_other, count(*) FROM seeming_events GROUP BY ALL").fetchall()
    counts, rows = Counter[str](), []
    for kind, system, seems_other, count in given:
        ours = _kind(kind, system, seems_other)
        rows.append({"given_kind": kind, "given_system": system, "seems": seems_other, "ours": ours})
        counts[ours] += count
    if counts.total() == counts["diagnosis"]:
        build.view("events_of_kinds", "SELECT * REPLACE ('diagnosis' AS kind) FROM events_file")
    else:
        schema = pa.schema({**dict.fromkeys(rows[0], pa.string()), "seems": pa.bool_()})
        build.db.from_arrow(pa.Table.from_pylist(rows, schema)).to_table("kinds")
        build.view("events_of_kinds", query("extract/events/events_of_kinds"))
    return counts


def _kind(given: str | None, system: str | None, seems_other: bool) -> str:
    word = re.sub(r"[\W_]", "", (given or "").lower())
    if named := next((kind for kind, words in _WORDS.items() if re.fullmatch(words, word)), None):
        return named
    if shown := kind_of_system(system or ""):
        return shown
    if system and re.search(r"icd|^\d+(\.0)?$", system.lower()):
        return "diagnosis"  # its column kind may say main or secondary
    return "unknown" if seems_other or (word and system) else "diagnosis"
