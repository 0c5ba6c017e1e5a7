"""Suites of the raw tables of a Danish extract."""

from dataclasses import replace

from lifecourse.expectations.extract import RAW_DIAGNOSES, RAW_PEOPLE
from lifecourse.expectations.records import RAW_RECORDS
from lifecourse.expectations.suite import Measure, Rule

NO_CONTACT = "no contact for its key"
LOST_ZEROS_REMEDY = "If a spreadsheet took the zeros, give the setting id_digits; otherwise write the ids alike."

DANISH_RAW_PEOPLE = replace(
    RAW_PEOPLE,
    rules=(
        Rule("entry before the start of records", "entry_date < records_start_date"),
        Rule(
            "stays abroad out of order",
            "list_bool_or([a.return_date <= a.leave_date OR a.return_date > exit_date FOR a IN absences])",
        ),
    ),
    if_empty="Check that the file of people is whole, and the setting records_start.",
)

_NO_ID = "Fill pnr, or ask the data holder for the file again."
UNUSABLE_DEATHS = {
    "no id on the death": _NO_ID,
    "no date of death": "Fill the dates of death, or ask the data holder for the file again.",
    "conflicting dates of death": "Keep the death tables of one delivery only.",
}
UNUSABLE_MOVES = {
    "no id on the move": _NO_ID,
    "no date or direction of the move": "haend_dato must be filled, and indud_kode must be I or U.",
    "a move before birth": "Check the dates of migration, and the settings date_order and day_numbers.",
}

DANISH_RAW_DIAGNOSES = replace(
    RAW_DIAGNOSES,
    description="Hospital diagnoses joined to their contacts, and causes of death, with their codes as delivered.",
    if_empty="Check that the diagnosis files are whole, and the setting diagnosis_types.",
    unusable={
        NO_CONTACT: "The contacts and the diagnoses must come from one delivery, whole, with keys written alike.",
        "a key that different contacts share": (
            "Keys are reused between deliveries and sister registers. Keep each in its own pair of files, named alike."
        ),
        "a c_diagmod that is no number": "Export that column as its codes, 0 to 7, and not as labels.",
        "a senere_afkraeftet that is neither Ja nor Nej": "That column must hold Ja, Nej or nothing.",
        "a missing or unknown diagnosis type": "The types are A, B, G, H, M, C and +. Check that column.",
    },
)

DANISH_RAW_RECORDS = replace(
    RAW_RECORDS, unusable={"a value that cannot be read": "Write plain numbers, and the unit in the column unit."}
)

UNUSABLE_CODES = {"an ICD-8 code that the map lacks": "Check that icd8_map is the whole published file."}


def mostly(name: str, count: int, out_of: int, share: float | None, remedy: str) -> Measure:
    """For rows that a sound extract has too, but never as the greater part."""
    return Measure(name, count, int(out_of * max(0.5, share or 0)), out_of, remedy)
