"""What only the names of files can tell: which belong together, which way people moved, and when BEF was taken."""

import calendar
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.denmark.kinds import BEF, CPR_KINDS, GENERATIONS, LPR2, Generation
from lifecourse.assets.files.delivery import Delivery
from lifecourse.assets.files.headers import Found

_ROLE = re.compile(r"adm(issions?)?|diag(nos(er|es|is|e))?|kontakt(er)?|contacts?")
_YEAR = re.compile(r"(?<!\d)(?:19[6-9]|20\d)\d(?!\d)")
_SISTERS = {"psychiatric": "psyk|psych", "private": "priv(?:at|ate)?(?![a-z])|minipas", "open": "uaf"}
_RENAME = "Add the missing file, name the two alike (as psyk_adm and psyk_diag), or list it under the setting ignore."


@dataclass(frozen=True)
class Pair:
    """Files within which a contact's key is unique. A file that is joined already has no `contacts`."""

    generation: Generation
    sisters: frozenset[str]
    years: tuple[int, ...]
    contacts: tuple[Found, ...]
    diagnoses: tuple[Found, ...]

    @property
    def source(self) -> str:
        if self.generation is not LPR2:
            return "lpr3"
        return "_".join(["lpr2", *sorted(self.sisters - {"open"})])


def pairs_of(delivery: Delivery) -> list[Pair]:
    """The sister registers have the same columns and reuse keys, so a file with no partner by name is refused."""
    pairs = []
    for generation in GENERATIONS:
        contacts, diagnoses = delivery.of(generation.contacts), delivery.of(generation.diagnoses)
        for sisters in sorted({_sisters(found) for found in (*contacts, *diagnoses)}, key=sorted):
            sides = [_by_series([f for f in side if _sisters(f) == sisters]) for side in (contacts, diagnoses)]
            for series in _matched_series(*sides):
                pairs += [Pair(generation, sisters, *each) for each in _matched_years(*series)]
        pairs += [Pair(generation, _sisters(f), _years(f), (), (f,)) for f in delivery.of(generation.joined)]
    return pairs


def _matched_series(
    contacts: dict[str, list[Found]], diagnoses: dict[str, list[Found]]
) -> list[tuple[list[Found], list[Found]]]:
    if len(contacts) == len(diagnoses) == 1:
        return list(zip(contacts.values(), diagnoses.values(), strict=True))
    for own, other, lacking in ((diagnoses, contacts, "contacts"), (contacts, diagnoses, "diagnoses")):
        if alone := sorted(own.keys() - other.keys()):
            found = own[alone[0]][0]
            raise InputError(
                f"{found.file}: it holds {found.kind.name}, and no file of {lacking} goes with it by name. {_RENAME}"
            )
    return [(contacts[name], diagnoses[name]) for name in sorted(contacts)]


def _matched_years(
    contacts: list[Found], diagnoses: list[Found]
) -> Iterator[tuple[tuple[int, ...], tuple[Found, ...], tuple[Found, ...]]]:
    contact_years, diagnosis_years = ({_years(found) for found in side} for side in (contacts, diagnoses))
    if {()} in (contact_years, diagnosis_years):
        yield (), tuple(contacts), tuple(diagnoses)
        return
    for found in (*diagnoses, *contacts):
        if _years(found) not in contact_years & diagnosis_years:
            lacking = "diagnoses" if _years(found) in contact_years else "contacts"
            raise InputError(f"{found.file}: the files come by year, and this one's {lacking} are missing. {_RENAME}")
    for years in sorted(contact_years):
        yield years, tuple(f for f in contacts if _years(f) == years), tuple(f for f in diagnoses if _years(f) == years)


def _parts(found: Found) -> tuple[list[str], list[str]]:
    """The folders and the name down to the one that names the table, and the parts of the table below that."""
    parts = list(found.file.plain_name.with_suffix("").parts)
    last = max((place for place, part in enumerate(parts) if _ROLE.search(part)), default=len(parts) - 1)
    return parts[: last + 1], parts[last + 1 :]


def _sisters(found: Found) -> frozenset[str]:
    """By the table's own name, or else by the nearest folder that tells."""
    table, below = _parts(found)
    for part in ("/".join([table[-1], *below]), *reversed(table[:-1])):
        if sisters := frozenset(name for name, sign in _SISTERS.items() if re.search(sign, part)):
            return sisters
    return frozenset()


def _years(found: Found) -> tuple[int, ...]:
    table, below = _parts(found)
    # The parts of a Parquet folder have running numbers or random names, which may look like years.
    dated = [part for part in below if re.fullmatch(r"(?!part|chunk)\D*\d{4}", part)]
    return tuple(sorted({int(year) for part in (*table, *dated) for year in _YEAR.findall(part)}))


def _by_series(files: Sequence[Found]) -> dict[str, list[Found]]:
    """`2019/LPR_ADM1994_2.csv` and `2019/lpr_diag1995.csv` are both of the series `2019/lpr`."""
    series = defaultdict(list)
    for found in files:
        *folders, table = _parts(found)[0]
        start, *rest = _ROLE.sub("*", table).split("*", 1)
        name = "/".join([*(_ROLE.sub("", folder) for folder in folders), start if rest else ""])
        name = _YEAR.sub("", name) + re.sub(r"part|\d", "", rest[0] if rest else start)
        series[re.sub(r"[\W_]", "", name)].append(found)
    return series


def direction_of(found: Found) -> str | None:
    """I or U for all the rows of VNDS_IND or VNDS_UD; None for a file that has a column for it."""
    if found.has("direction"):
        return None
    for part in reversed(found.file.plain_name.with_suffix("").parts):
        named = set(re.findall(r"(?:vnds|(?<![a-z]))(ind|ud)(?:vandring(?:er)?)?(?![a-z])", part))
        if len(named) == 1:
            return named.pop()[0].upper()
    raise InputError(
        f"{found.file}: it holds migrations, but has no column indud_kode, and its name does not say which way they "
        "go. Add the column, or name the file vnds_ind (into Denmark) or vnds_ud (out)."
    )


def snapshot_dates(delivery: Delivery) -> list[date]:
    """The day of each BEF file, if the people come from dated snapshots alone; BEF201512 is 31 December 2015."""
    stamps = []
    for found in delivery.of(BEF):
        name = str(found.file.plain_name)
        stamp = re.findall(r"(?:bef|year=|aar=)[\W_]*(19[6-9]\d|20\d\d)[-_]?(03|06|09|12)?(?:3[01])?(?!\d)", name)
        if not stamp:
            return []
        stamps.append(stamp[-1])
    # One file with a year and no month may as well be a list of everybody, named for its delivery.
    if delivery.of(*CPR_KINDS) or (len(set(stamps)) == 1 and not stamps[0][1]):
        return []
    months = [(int(year), int(month or 12)) for year, month in stamps]
    return [date(year, month, calendar.monthrange(year, month)[1]) for year, month in months]
