"""Reading a study file, and saying in the user's words what is wrong with it."""

import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from lifecourse.assets.errors import InputError

MAX_STUDY_BYTES = 1_000_000

Model = TypeVar("Model", bound=BaseModel)

# What a line that is not TOML may hold, with the remedy. The first that fits is told.
_SLIPS = {
    r"[\u2018\u2019\u201c-\u201e]": 'Replace its curly quotes with straight ones (").',
    r"[\u00a0\u200b\u202f\ufeff]": "It holds a no-break or invisible space; type the line again.",
    r"\\": "Use / in paths, not a backslash.",
    r"^\s*```": "Remove the line.",
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in small letters.",
    r"=[\s\[]*\d+[-/.]\d+[-/.]\d": "Write dates as YYYY-MM-DD.",
    r"=\s*\d+\s*[,%-]": "Write a number with a decimal point and no other mark, and a list as [50, 80].",
    r"^[^=\[]*:": "Write key = value, with no colon.",
}
_CAUSES = {
    "missing": "this is required; add it",
    "tuple_type": "write a list in square brackets, such as [50, 80]",
    "dict_type": "write this as a section, under its name in single square brackets",
    "model_type": "write this as a section, under its name in single square brackets",
}


def read_study_file(path: Path, model: type[Model]) -> Model:
    try:
        return model.model_validate(_parse(path), context={"folder": path.parent})
    except ValidationError as error:
        raise InputError(f"{path}: {_first_fault(error)}") from None


def _parse(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path}: there is no such study file. `lifecourse init` writes one.")
    if path.stat().st_size > MAX_STUDY_BYTES:
        raise InputError(f"{path}: too large for a study file. Give the path of your study.toml.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check its permissions.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}. {_remedy(text, str(error))}") from None


def _remedy(text: str, error: str) -> str:
    if re.search("overwrite|twice", error):
        return "Give each key and each section once."
    number = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(number[1]) - 1 if number else -1]
    slips = (remedy for sign, remedy in _SLIPS.items() if re.search(sign, line))
    return next(slips, "Put text in straight quotes, and close each quote and bracket.")


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    place = ".".join(part for part in fault["loc"] if isinstance(part, str))
    cause = _CAUSES.get(fault["type"]) or fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "missing" and isinstance(fault["loc"][-1], int):
        cause = "the list is too short"
    elif place == "cohorts" and fault["type"] in ("missing", "too_short"):
        cause = "there is none; add a section such as [cohorts.ukb], with its source and path"
    return (f"{place}: " if place else "") + cause + ("" if cause.endswith("?") else ".")
