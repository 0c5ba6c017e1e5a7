"""A user's query, held to one SELECT over the extract, and its errors told without a value."""

import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import duckdb

from lifecourse.assets.errors import InputError

_SELECTS = ("SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE")
_ROW_MAKERS = ("range", "generate_series", "unnest", "repeat")
# With one of these, the same files and queries would not give the same tables again.
_UNREPEATABLE = (
    *("random", "uuid", "uuidv4", "uuidv7", "gen_random_uuid", "now", "today", "current_date", "current_timestamp"),
    *("localtimestamp", "current_localtimestamp", "get_current_timestamp", "transaction_timestamp"),
    *("ago", "get_current_time", "current_localtime"),
)
_ONE_SELECT = (
    "it must be one SELECT, and change nothing. Put earlier steps under WITH, and list a PIVOT's values after IN."
)
_MOST_LINES_OF_ERROR = 3


@dataclass(frozen=True)
class Query:
    path: Path
    text: str  # with no semicolon at its end
    tables: tuple[str, ...]  # in small letters, as are the columns
    columns: frozenset[str]
    texts: frozenset[str]  # its constants, which are safe to show
    date_parsers: tuple[int, ...]  # where it calls strptime, whose errors come with no place

    def refusal(self, cause: str, position: int | None = None) -> InputError:
        return _refusal(self.path, self.text, cause, position)

    def failure(self, error: duckdb.Error, offset: int, *, has_rows: bool) -> InputError:
        """`offset` is the length of what stood before the query. DuckDB's words are shown only if it saw no row."""
        message, position = _message_and_position(error, offset)
        if not has_rows or message in self.texts:
            return self.refusal(" ".join(map(str.strip, message.splitlines()[:_MOST_LINES_OF_ERROR])), position)
        if self.date_parsers and message.startswith("Could not parse string"):
            which = ", here or in a later strptime" * (len(self.date_parsers) > 1)
            cause = f"a value does not fit the format{which}. Mend the format, or leave such values out"
            position = self.date_parsers[0]
        elif isinstance(error, duckdb.ConversionException):
            cause = "a value cannot be converted to this type. Mend the cast, or leave such values out"
        else:
            cause = f"it fails on some row ({type(error).__name__}). Try its parts one by one"
        return self.refusal(f"{cause}. The value is withheld, as it is from a record.", position)


def read_query(path: Path) -> Query:
    try:
        return _parsed(path, path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, IsADirectoryError):
        raise InputError(
            f"{path}: there is no such query. Write it, or mend the cohort's setting people or events."
        ) from None
    except UnicodeError:
        raise InputError(f"{path}: its text is not UTF-8. Save it as UTF-8.") from None


@lru_cache
def _parsed(path: Path, text: str) -> Query:
    with closing(duckdb.connect(config={"enable_external_access": False, "threads": 1})) as db:
        tree = json.loads(db.execute("SELECT json_serialize_sql(?, skip_null := true)", [text]).fetchall()[0][0])
    if tree["error"] and tree["error_type"] == "parser":
        raise _refusal(path, text, f"{tree['error_message']}.", int(tree["position"]) if "position" in tree else None)
    if tree["error"] or len(tree["statements"]) != 1:
        raise _refusal(path, text, _ONE_SELECT)

    tables, columns, texts, date_parsers = [], set(), set(), []
    for node, own_tables in _nodes(tree["statements"], frozenset()):
        if cause := _why_not_allowed(node):
            raise _refusal(path, text, cause, node.get("query_location"))
        if node.get("type") == "BASE_TABLE" and node["table_name"].lower() not in own_tables:
            tables.append(node["table_name"].lower())
        if node.get("function_name") == "strptime":
            date_parsers.append(node["query_location"])
        if node.get("kind") == "STRING":
            texts.add(node.get("text", ""))
        columns |= {name.lower() for name in (*node.get("column_names", ())[-1:], *node.get("using_columns", ()))}
    found = (tuple(dict.fromkeys(tables)), frozenset(columns), frozenset(texts), tuple(sorted(date_parsers)))
    return Query(path, _without_semicolon(text), *found)


def _nodes(tree: Any, own_tables: frozenset[str]) -> Iterator[tuple[dict[str, Any], frozenset[str]]]:
    """Each node of the syntax tree, with the names that WITH has defined at that point."""
    if isinstance(tree, list):
        for item in tree:
            yield from _nodes(item, own_tables)
    elif isinstance(tree, dict):
        yield tree, own_tables
        for defined in tree.get("cte_map", {}).get("map", ()):
            yield from _nodes(defined["value"], own_tables)
            own_tables |= {defined["key"].lower()}
        if tree.get("type") == "RECURSIVE_CTE_NODE":
            own_tables |= {tree["cte_name"].lower()}
        yield from _nodes([part for key, part in tree.items() if key != "cte_map"], own_tables)


def _why_not_allowed(node: dict[str, Any]) -> str | None:
    kind = node.get("type")
    if kind == "SHOW_REF" or (isinstance(kind, str) and kind.endswith("_NODE") and kind not in _SELECTS):
        return _ONE_SELECT
    if kind == "TABLE_FUNCTION" and (name := node["function"].get("function_name")) not in _ROW_MAKERS:
        return f"a query reads only the extract, so it cannot call {name}. Put the file there, and name its view."
    modifiers = {modifier["type"] for modifier in node.get("modifiers", ())}
    if "sample" in node or (any("LIMIT" in each for each in modifiers) and "ORDER_MODIFIER" not in modifiers):
        return (
            "a sample, or a LIMIT with no ORDER BY, would give other rows on every run. "
            "Draw people by their id, as in WHERE hash(id) % 10 = 0."
        )
    name = node.get("function_name") or ".".join(node.get("column_names", ())).lower()
    if name in _UNREPEATABLE or (name == "age" and len(node.get("arguments", ())) == 1):
        return f"{name} would give other rows on every run. Write a fixed date, or draw with hash() of the id."
    return None


def _without_semicolon(text: str) -> str:
    # The tokenizer counts bytes.
    encoded = text.encode()
    starts = [start for start, kind in duckdb.tokenize(text) if kind != duckdb.token_type.comment]
    while starts and encoded[starts[-1] :].startswith(b";"):
        encoded = encoded[: starts.pop()]
    return encoded.decode()


def _message_and_position(error: duckdb.Error, offset: int) -> tuple[str, int | None]:
    """Of a connection with `errors_as_json`."""
    text = str(error)
    try:
        parts = json.JSONDecoder().raw_decode(text[text.index("{") :])[0]
        return parts["exception_message"], int(parts["position"]) - offset if "position" in parts else None
    except (ValueError, KeyError):
        return text, None


def _refusal(path: Path, text: str, cause: str, position: int | None = None) -> InputError:
    if position is None or not 0 <= position <= len(text.encode()):
        return InputError(f"{path}: {cause}")
    above = text.encode()[:position].decode(errors="ignore").split("\n")
    line = text.split("\n")[len(above) - 1].strip()
    return InputError(f"{path}, line {len(above)}, column {len(above[-1]) + 1}: {cause}\n\n    {line}\n")
