"""Coding systems, and codes that are not ICD-10. The macros `system_name` and `other_code` spell them alike."""

import re
import unicodedata
from string import ascii_uppercase

from lifecourse.models.tokens import CATEGORY_PATTERN, ICD10, PREFIXES, SYSTEM_PATTERN

# A00 to Z99, whether or not an edition of ICD-10 uses them.
CATEGORIES = tuple(f"{letter}{number:02}" for letter in ascii_uppercase for number in range(100))

_READ = re.compile(r"read(v?[23]|codes?)?|ctv3")
_IN_POWERS_OF_TEN = re.compile(r"\d([.,]\d+)?[eE]\+\d+")
_SPREADSHEET_DIGITS = 15
SPOILT = "has lost digits, as long ids do in a spreadsheet. Get the file again, and keep its codes as text"


def system_name(text: str) -> str:
    """`SNOMED CT` is snomed, and `ICD-10-CM` is icd10."""
    key = re.sub(r"[^a-z0-9_]+", "", text.lower())
    if re.fullmatch(r".*snomed.*|sct", key):
        return "snomed"
    if version := re.fullmatch(r"(?:.*icd_?)?0?(9|10)_?(cm|gm|am|ca|se|who)?", key):
        return f"icd{version[1]}"
    name = key if key >= "a" else f"icd{key}"
    if not key or name in PREFIXES:
        raise ValueError(f'"{text}" cannot name a coding system; write one such as snomed, read or phecode')
    return name


def other_code(system: str, code: str) -> str:
    """Letter case and dots are kept: in Read, G30.. and g30.. are different diseases."""
    code = " ".join(unicodedata.normalize("NFC", code).split())
    return f"{system}:{code.removesuffix('.0') if system == 'snomed' else code}"


def disease_token(text: str) -> str | None:
    """A disease as users type it: i21, or SNOMED:22298006."""
    system, colon, code = map(str.strip, text.partition(":") if ":" in text else ("", "", text))
    if colon and code and (system := system_name(system)) != ICD10:
        return other_code(system, code)
    return code.upper() if re.fullmatch(CATEGORY_PATTERN, code.upper()) else None


def looks_like_token(name: str) -> bool:
    return bool(re.fullmatch(rf"(?i:{CATEGORY_PATTERN}|death)|{SYSTEM_PATTERN}:\S.*", name.strip(), re.DOTALL))


def is_read(system: str) -> bool:
    return bool(_READ.fullmatch(system))


def lookup_key(code: str) -> str:
    """Of `system:CODE`, in maps and lists of names. Read pads a code with dots, and may add two digits for its term."""
    system, _, own = code.partition(":")
    if is_read(system) and re.fullmatch(r"[\w.]{1,5}|[\w.]{5}\w\w", own):
        return f"{system}:{own[:5].ljust(5, '.')}"
    return code


def is_spoilt(code: str) -> bool:
    """Of `system:CODE`. A spreadsheet keeps 15 digits, and then a SNOMED id fails its check digit."""
    system, _, own = code.partition(":")
    if system == "snomed" and re.fullmatch(rf"\d{{{_SPREADSHEET_DIGITS}}}0+", own):
        return not _passes_verhoeff(own)
    return bool(_IN_POWERS_OF_TEN.fullmatch(own))


def _passes_verhoeff(digits: str) -> bool:
    """The permuted digits multiply to nothing in the symmetries of a pentagon (Verhoeff, 1969)."""
    product = 0
    for place, digit in enumerate(map(int, reversed(digits))):
        for _ in range(place % 8):
            digit = int("1576283094"[digit])
        turns = product + digit if product < 5 else product - digit
        product = turns % 5 + 5 * ((product < 5) != (digit < 5))
    return product == 0
