"""Table 1: the training and the validation people, on the day from which risks are predicted."""

import math
from collections.abc import Iterator

import polars as pl

from lifecourse.assets.report.parts import Table
from lifecourse.assets.report.view import View
from lifecourse.assets.report.wording import KINDS, MISSING, count, share, with_interval

_OF_PERSON = {"age_years": "Age, years", "female": "Women", "follow_up_years": "Follow-up from then on, years"}
_HEADINGS = {"person": "", "subgroup": "Subgroups", **KINDS}
_INDENT = "\N{EM SPACE}"


def characteristics_table(view: View) -> Table:
    rows = view.table("characteristics")
    splits = dict(rows.group_by("split").agg(pl.max("n_people")).sort("split").rows())
    lines = [["People", *map(count, splits.values())]] if splits else []
    for kind, heading in _HEADINGS.items():
        if (of_kind := rows.filter(kind=kind)).is_empty():
            continue
        lines += [[heading, *[""] * len(splits)]] * bool(heading)
        for name in _in_order(kind, of_kind):
            by_split = {row["split"]: row for row in of_kind.filter(name=name).to_dicts()}
            cells = [by_split.get(split, {}) for split in splits]
            lines += [[_INDENT * bool(heading) + label, *rest] for label, *rest in _lines(view, kind, name, cells)]
    is_tested = view.day or view.has_index
    caption = f"Table 1. The people {view.on_start_day if is_tested else 'as last seen'}"
    footnote = "Cells are people (share) or the median (quartiles), by what was known on that day."
    if is_tested and not view.has_index:
        footnote += f" These are the people{view.window_ages} and followed then."
    footnote += " Only the commonest of each kind are listed."
    if "measurement" in rows["kind"]:
        footnote += " A measurement is each person's latest, however old."
    if view.facts.release_rule:
        footnote += " A dash stands for very few people, or nearly all."
    return Table(caption, ["", *map(str.capitalize, splits)], lines, footnotes=[footnote])


def _in_order(kind: str, rows: pl.DataFrame) -> list[str]:
    names = rows.group_by("name").agg(pl.sum("n_with")).sort(pl.col("name") != "any", -pl.col("n_with"), "name")["name"]
    if kind == "person":
        return [name for name in _OF_PERSON if name in names]
    return sorted(names) if kind in ("subgroup", "lifestyle") else names.to_list()


def _lines(view: View, kind: str, name: str, cells: list[dict]) -> Iterator[list[str]]:
    of_token = "Any" if name == "any" else view.name(name)
    label = {"person": _OF_PERSON.get(name, name), "subgroup": name}.get(kind, of_token)
    is_measured = kind == "measurement" and name != "any"
    if any(cell.get("n_yes") is not None for cell in cells):
        yield [f"{label} is 1", *(_people(cell.get("n_yes"), cell.get("n_with")) for cell in cells)]
    elif is_measured or (kind == "person" and name.endswith("_years")):
        yield [label, *_quartiles(cells, view.age_places)]
    else:
        yield [label, *(_people(cell.get("n_with"), cell.get("n_people")) for cell in cells)]
    if is_measured:
        yield [f"{_INDENT}missing", *map(_missing, cells)]


def _people(part: int | None, whole: int | None) -> str:
    return count(part) + (f" ({share(part, whole)})" if part is not None and whole else "")


def _missing(cell: dict) -> str:
    n_people, n_with = cell.get("n_people"), cell.get("n_with")
    return MISSING if n_people is None or n_with is None else _people(n_people - n_with, n_people)


def _quartiles(cells: list[dict], more_places: int) -> Iterator[str]:
    """With the decimals that a release keeps, which depend on the spread, and `more_places`."""
    spreads = [abs(cell["q75"] - cell["q25"]) for cell in cells if None not in (cell.get("q25"), cell.get("q75"))]
    scale = max(spreads, default=0) / 5 or max(abs(cell.get("median") or 0) for cell in cells) / 10 or 1
    places = max(0, more_places - math.floor(math.log10(scale) + 1e-9))
    return (with_interval(cell.get("median"), cell.get("q25"), cell.get("q75"), places) for cell in cells)
