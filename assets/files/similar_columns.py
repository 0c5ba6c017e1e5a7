"""Columns that are not read, though their names say that they may hold what is wanted."""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from lifecourse.assets.files.kinds import Field, FileKind, column_key

# What a join or an export adds to a name that is taken: _x, .1, (2), ...3, or the name of a table in front.
_COPY_MARK = re.compile(
    r"([\s_.:-]+(x|y|l|r|a|b|left|right|old|new|copy|orig|original|dup|duplicated?)|[\s_.:-]*\(?(?<!\d)\d\d?\)?)$",
    re.IGNORECASE,
)
_TABLE_NAME = re.compile(r"^\w+\.")
# With one of these words, a column is about something or somebody else.
_OTHER_THING = re.compile(
    r"(ex|im)port(ed)?|extract(ed|ion)?|load(ed)?|update[ds]?|created?|creation|modified|inserted|delivery|snapshot|run"
    r"|file|format|mother|father|parent|mor|far|cause|place|id|key|seq|post(al)?|zip|area|region|country|site|ward"
    r"|provider|practice|specialty|procedure|opcs|atc|drg|hospital(?= code)"
)
# With one of these, it restates the wanted column or is another fact, if the wanted one is there.
_RESTATED = re.compile(
    r"year|month|week|day|age|text|tekst|label|name|title|term|desc(ription)?|group|chapter"
    r"|birth|death|entry|exit"
)


@dataclass(frozen=True)
class Similar:
    """An unread column that is named like a field. It is harmless if empty, equal to the field, or of another type."""

    place: int
    field: Field
    is_copy: bool  # its name leaves no doubt about what it holds


def without_copy_marks(name: str) -> list[str]:
    """What a column may have been called before one join or two."""
    once = _COPY_MARK.sub("", name)
    earlier = (once, _COPY_MARK.sub("", once), _TABLE_NAME.sub("", name), _TABLE_NAME.sub("", once))
    return [each for each in dict.fromkeys(earlier) if each and each != name]


def similar_columns(
    names: Sequence[str], kind: FileKind, read: Mapping[int, Field], taken: Collection[int]
) -> tuple[Similar, ...]:
    """The clearest first. `read` are the columns of this kind, and `taken` those of any kind that the file is."""
    present = {field: [names[place] for place, each in read.items() if each == field] for field in kind.fields}
    ranked = [
        (likeness[0], Similar(place, field, likeness[1]))
        for place, name in enumerate(names)
        if name and place not in taken and column_key(name) not in map(column_key, kind.other_columns)
        for field in kind.fields
        if (likeness := _likeness(name, field, present[field]))
    ]
    return tuple(similar for _, similar in sorted(ranked, key=lambda pair: pair[0]))


def _likeness(name: str, field: Field, present: Sequence[str]) -> tuple[int, bool] | None:
    """A rank, lowest for the clearest, and whether it is a copy. `present` are the columns that hold the field."""
    is_chosen = {*map(column_key, present)} & {*map(column_key, field.renamed)}
    wanted = present if is_chosen else field.columns
    key, keys, words = column_key(name), {*map(column_key, wanted)}, _words(name)
    is_second_name = key in keys and field.type == "text" and not field.is_descriptive
    if is_second_name or keys & {*map(column_key, without_copy_marks(name))}:
        return 0, True
    has_telltale = field.is_date or field.type == "codes" or bool(field.telltale)
    if is_chosen or field.type in ("id", "key") or field.is_descriptive or (present and not has_telltale):
        return None
    if any(_is_misspelt(key, other) for other in keys if has_telltale or len(other) > 6):
        return 1, False
    own = {word for column in wanted for word in _words(column).split()}
    added = [words[match.start() :] for match in re.finditer(r"\S+", words) if match[0] not in own]
    if any(_starts_with(_OTHER_THING, rest) or (present and _starts_with(_RESTATED, rest)) for rest in added):
        return None
    is_longer = any(f" {_words(column)} " in f" {words} " for column in wanted)
    if not present and (is_longer or (field.hint and re.search(field.hint, key))):
        return (2 if field.is_date else 3), False
    return (4, False) if is_longer else None


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _starts_with(pattern: re.Pattern[str], words: str) -> bool:
    return bool(re.match(rf"({pattern.pattern})\b", words))


def _is_misspelt(key: str, wanted: str) -> bool:
    same = sum(block.size for block in SequenceMatcher(None, key, wanted).get_matching_blocks())
    return max(len(key), len(wanted)) - same <= (2 if len(wanted) > 8 else 1)


def suggested_names(names: Sequence[str], kind: FileKind) -> dict[str, list[str]] | None:
    """The columns that seem to hold the fields which a header lacks, or None if a required one has no such column."""
    known = {column_key(name) for field in kind.fields for name in field.columns}
    keys = {column_key(name) for name in names}
    free = [name for name in names if column_key(name) not in known and len(name) < 60]
    suggested = {}
    # The plain date is last, since its hint fits any date.
    for field in sorted(kind.fields, key=lambda field: (field.name == "date", not field.required)):
        if not field.hint or keys & {*map(column_key, field.columns)}:
            continue
        fits = [name for name in free if re.search(field.hint, column_key(name))]
        fits = [name for name in fits if field.required or not any(map(_OTHER_THING.fullmatch, _words(name).split()))]
        if fits and (field.required or field.is_date or field.is_descriptive):
            suggested[field.name] = (
                [name for name in fits if _stem(name) == _stem(fits[0])] if field.type == "codes" else fits[:1]
            )
            free = [name for name in free if name not in suggested[field.name]]
        elif field.required:
            return None
    return suggested


def _stem(name: str) -> str:
    return column_key(name).rstrip("0123456789")


def columns_setting(suggestions: Iterable[Mapping[str, Sequence[str]]]) -> str:
    """The line for the study file."""
    merged: dict[str, list[str]] = {}
    for suggested in suggestions:
        for field, names in suggested.items():
            merged[field] = list(dict.fromkeys([*merged.get(field, ()), *names]))
    pairs = (f"{field} = {json.dumps(n if len(n) > 1 else n[0], ensure_ascii=False)}" for field, n in merged.items())
    return f"columns = {{ {', '.join(pairs)} }}"
