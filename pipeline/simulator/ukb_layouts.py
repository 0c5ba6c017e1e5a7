"""One table of UK Biobank fields, written as each of the export tools writes it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from lifecourse.simulator.files import Output
from lifecourse.simulator.ukb_fields import (
    ARRAYED,
    DEATH_FIELDS,
    FIRST_OCCURRENCE_START,
    MULTIPLE_CHOICE,
    Columns,
    has_instances,
    labels,
    titles,
)

_TAB: dict[str, Any] = {"separator": "\t", "null_value": "NA", "quote_style": "never"}
_TXT: dict[str, Any] = {"separator": "\t", "quote_style": "never"}
_FREE_TEXT = 40010


def write_layout(output: Output, rng: np.random.Generator, layout: str, eid: pl.Series, table: Columns) -> None:
    table = dict(sorted(table.items()))
    living = _fields(table, lambda field: field not in DEATH_FIELDS)
    plain = _fields(table, lambda field: field != _FREE_TEXT)  # stray quotes are known only from the .tab
    match layout:
        case "tab":
            output.append("ukb_simulated.tab", _frame("f.eid", eid, table, _r_name), **_TAB)
        case "csv":
            output.append("ukb_simulated.csv", _all_text(_frame("eid", eid, table, _ukb_name)), quote_style="always")
        case "txt":
            output.append("ukb_simulated.txt", _frame("eid", eid, plain, _ukb_name), **_TXT)
        case "rap-names":
            output.append("participant.csv", _frame("eid", eid, _with_labels(table), _rap_name))
        case "rap-names-raw":
            output.append("participant.tsv", _frame("eid", eid, _with_lists(plain), _rap_name), separator="\t")
        case "rap-titles":
            output.append("participant.csv", _frame("Participant ID", eid, _with_labels(table), _title))
        case "rap-ukb-format":
            output.append("participant.csv", _frame("eid", eid, _with_labels(table), _ukb_name))
        case "dx":
            participants = _frame("eid", eid, _with_lists(living), _rap_name)
            output.append("participant.csv", participants.select(pl.all().name.prefix("participant.")))
            for name, records in _death_tables(eid, table).items():
                output.append(f"{name}.csv", records.select(pl.all().name.prefix(f"{name}.")))
        case "synthetic":
            for name, is_type in {
                "dates": lambda dtype: dtype == pl.Date,
                "integers": lambda dtype: dtype.is_integer(),
                "reals": lambda dtype: dtype.is_float(),
                "strings": lambda dtype: dtype == pl.String,
            }.items():
                part = {column: values for column, values in plain.items() if is_type(values.dtype)}
                output.append(f"{name}.tsv", _frame("EID", eid, part, _ukb_name), **_TXT)
        case "baskets":
            _write_baskets(output, rng, eid, table)
        case "death-tables":
            output.append("ukb_simulated.tab", _frame("f.eid", eid, living, _r_name), **_TAB)
            for name, records in _death_tables(eid, table).items():
                output.append(f"{name}.txt", records, date_format="%d/%m/%Y", **_TXT)


def write_record_tables(output: Output, layout: str, tables: dict[str, pl.DataFrame]) -> None:
    """As the Research Analysis Platform exports them, or else as the old portal did."""
    for name, rows in tables.items():
        if rows.is_empty():
            continue
        if layout == "dx" or layout.startswith("rap"):
            output.append(f"{name}.csv", rows.select(pl.all().name.prefix(f"{name}." * (layout == "dx"))))
        else:
            output.append(f"{name}.txt", rows, date_format="%d/%m/%Y", **_TXT)


def _write_baskets(output: Output, rng: np.random.Generator, eid: pl.Series, table: Columns) -> None:
    """Three files in different orders. Sex is in two, and the registries' file leaves out people with no entry."""
    visit = _frame("f.eid", eid, _fields(table, lambda field: field < 40_000), _r_name)
    output.append("ukb_basket_1.tab", visit[rng.permutation(len(visit))], **_TAB)
    diseases = _frame(
        "eid", eid, _fields(table, lambda field: field == 31 or field >= FIRST_OCCURRENCE_START), _ukb_name
    )
    output.append("ukb_basket_2.csv", _all_text(diseases[rng.permutation(len(diseases))]), quote_style="always")
    registries = _frame("f.eid", eid, _fields(table, lambda field: 40_000 <= field < FIRST_OCCURRENCE_START), _r_name)
    registries = registries.filter(pl.any_horizontal(pl.exclude("f.eid").is_not_null()))
    output.append("ukb_basket_3.tab", registries[rng.permutation(len(registries))], **_TAB)


def _death_tables(eid: pl.Series, table: Columns) -> dict[str, pl.DataFrame]:
    def records(field: int, name: str) -> pl.DataFrame:
        return pl.concat(
            pl.DataFrame({"eid": eid, name: values}).drop_nulls().with_columns(ins_index=instance, arr_index=slot)
            for (number, instance, slot), values in table.items()
            if number == field
        )

    deaths = records(40000, "date_of_death").with_columns(dsource=pl.lit("E/W"), source=2)
    causes = pl.concat(records(40000 + level, "cause_icd10").with_columns(level=level) for level in (1, 2))
    return {
        "death": deaths.select("eid", "ins_index", "dsource", "source", "date_of_death"),
        "death_cause": causes.select("eid", "ins_index", "arr_index", "level", "cause_icd10"),
    }


def _fields(table: Columns, wanted: Callable[[int], bool]) -> Columns:
    return {column: values for column, values in table.items() if wanted(column[0])}


def _with_labels(table: Columns) -> Columns:
    labelled = {
        column: values.cast(pl.String).replace(labels(column[0])) if labels(column[0]) else values
        for column, values in table.items()
    }
    return _one_cell_a_field(labelled, "", "|", "")


def _with_lists(table: Columns) -> Columns:
    return _one_cell_a_field(table, "[", ",", "]")


def _one_cell_a_field(table: Columns, opening: str, separator: str, closing: str) -> Columns:
    joined = _fields(table, lambda field: field not in MULTIPLE_CHOICE)
    for field in MULTIPLE_CHOICE:
        slots = [values.cast(pl.String) for column, values in table.items() if column[0] == field]
        text = opening + pl.concat_str(slots, separator=separator, ignore_nulls=True) + closing
        joined[field, 0, 0] = pl.select(pl.when(slots[0].is_not_null()).then(text)).to_series()
    return dict(sorted(joined.items()))


def _frame(id_name: str, eid: pl.Series, table: Columns, name: Callable[[int, int, int], str]) -> pl.DataFrame:
    return pl.DataFrame({id_name: eid, **{name(*column): values for column, values in table.items()}})


def _all_text(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.cast(pl.String).fill_null("")


def _r_name(field: int, instance: int, slot: int) -> str:
    return f"f.{field}.{instance}.{slot}"


def _ukb_name(field: int, instance: int, slot: int) -> str:
    return f"{field}-{instance}.{slot}"


def _rap_name(field: int, instance: int, slot: int) -> str:
    return f"p{field}" + f"_i{instance}" * has_instances(field) + f"_a{slot}" * (field in ARRAYED)


def _title(field: int, instance: int, slot: int) -> str:
    return titles()[field] + f" | Instance {instance}" * has_instances(field) + f" | Array {slot}" * (field in ARRAYED)
