"""From BEF or CPR, migrations and deaths to `raw_people`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import cast

from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.engine.database import count_fates
from lifecourse.assets.extract.denmark import kinds
from lifecourse.assets.extract.denmark.names import direction_of, snapshot_dates
from lifecourse.assets.extract.denmark.queries import create
from lifecourse.assets.extract.denmark.review import deaths_end, follow_up_gaps
from lifecourse.assets.extract.load import load
from lifecourse.assets.files.delivery import Delivery
from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.kinds import FileKind
from lifecourse.assets.settings.sources import DenmarkCohort
from lifecourse.expectations.denmark import LOST_ZEROS_REMEDY, UNUSABLE_DEATHS, UNUSABLE_MOVES, mostly
from lifecourse.expectations.suite import Measure
from lifecourse.sql import query


def write_raw_people(build: Build, delivery: Delivery, records_start: date) -> None:
    """Also leaves the tables `deaths`, `certificates` and `gone_early`, which the diagnoses need."""

    def read(view: str, *of: FileKind) -> int:
        return load(build, view, delivery.of(*of), kinds.fields_of(*of), "raw_people")

    snapshots, person_files = snapshot_dates(delivery), delivery.of(kinds.BEF, *kinds.CPR_KINDS)
    n_rows = read("person_files", kinds.BEF, *kinds.CPR_KINDS)
    read("vnds", kinds.VNDS)
    read("stays_abroad", kinds.STAYS_ABROAD)
    n_periods = read("residence_periods", kinds.RESIDENCE)
    read("dod", kinds.DOD)
    read("certificates", *kinds.CERTIFICATES)
    empty = _empty_registers(build, delivery)
    if any(found.kind is kinds.VNDS for found in empty):
        empty += delivery.of(kinds.VNDS)  # the rest of them would be no whole record of moves
    with_rows = replace(delivery, found=tuple(found for found in delivery.found if found not in empty))
    for gap in follow_up_gaps(cast(DenmarkCohort, build.cohort), with_rows, records_start):
        build.note("people", gap)
    build.set(
        records_start=records_start,
        first_snapshot=min(snapshots, default=None),
        file_ranks=[day.toordinal() for day in snapshots]
        or [int(found.kind in kinds.CPR_KINDS) for found in person_files],
        file_directions=[direction_of(found) or "" for found in delivery.of(kinds.VNDS)],
        deaths_end=deaths_end(with_rows),
        has_periods=n_periods > 0,
        follow_up_end=build.cohort.follow_up_end,
    )
    create(build, "VIEW", "person_rows", "moves")
    create(build, "TABLE", "persons", "death_rows", "deaths", "move_rows", "residence", "lives", "gone_early")
    build.db.execute(f"INSERT INTO people_in_doubt {query('extract/denmark/undated_people')}")

    n_persons = build.rows("persons")
    repeats = {"repeat of a person, as in another snapshot": n_rows - n_persons}
    build.count("raw_people", "person files", "rows", n_rows, n_persons, repeats)
    _account(build, "death_rows", "deaths", delivery.of(kinds.DOD, *kinds.CERTIFICATES), UNUSABLE_DEATHS)
    _account(
        build, "move_rows", "migrations", delivery.of(kinds.VNDS, kinds.STAYS_ABROAD, kinds.RESIDENCE), UNUSABLE_MOVES
    )
    build.sift("raw_people", "FROM lives", n_in=n_persons, unit="people")
    if homeless := build.accounts["raw_people"].flows[-1].dropped.get("no period of residence"):
        remedy = "The periods of residence must cover the same people as the file of people, with ids written alike."
        share = build.study.quality.max_unusable_share
        build.expect("raw_people", mostly("people with no period of residence", homeless, n_persons, share, remedy))
    for table in ("persons", "death_rows", "move_rows", "residence", "lives"):
        build.db.execute(f"DROP TABLE {table}")


def _empty_registers(build: Build, delivery: Delivery) -> list[Found]:
    """The files of each register that has no rows at all, with a note. A single year may well have none."""
    empty: list[Found] = []
    for view, of in (("vnds", [kinds.VNDS]), ("dod", [kinds.DOD]), ("certificates", kinds.CERTIFICATES)):
        with_rows = {number for (number,) in build.db.execute(f"SELECT DISTINCT file FROM {view}").fetchall()}
        registers: dict[object, dict[int, Found]] = defaultdict(dict)
        for number, found in enumerate(delivery.of(*of)):
            registers[found.kind.name, view == "vnds" and direction_of(found)][number] = found
        for files in registers.values():
            if with_rows.isdisjoint(files):
                first = files[min(files)]
                text = f"{first.file.name} has no rows, so its {first.kind.name} are not seen. Check the export."
                build.caution("people", Caution.REGISTER_FILE_EMPTY, text)
                empty += files.values()
    return empty


def _account(build: Build, table: str, step: str, files: Sequence[Found], unusable: Mapping[str, str]) -> None:
    """A death or a move that is lost leaves somebody at risk who is not, so these rows go to the gate too."""
    n_out, counts = count_fates(build.db, table)
    if not (n_in := n_out + sum(counts.values())):
        return
    unknown = counts.get("unknown person", 0)
    names = ", ".join(found.file.name for found in files[:3]) or "CPR"
    if unknown:
        misspelt = build.value(
            f"SELECT count(*) FROM {table} WHERE drop_reason = 'unknown person' "
            "AND bare_id(person_id) IN (SELECT bare_id(person_id) FROM persons)"
        )
        name = f"{step} in {names} with an id that is a known one but for leading zeros or letter case"
        remedy = "The files must come from one delivery. If these cover more people, raise max_unusable_share."
        build.expect(
            "raw_people",
            Measure(name, misspelt, 0, n_in, LOST_ZEROS_REMEDY),
            mostly(
                f"{step} of unknown people in {names}",
                unknown,
                n_out + unknown,
                build.study.quality.max_unusable_share,
                remedy,
            ),
        )
    remedies = {reason: f"See {names}. {remedy}" for reason, remedy in unusable.items()}
    build.count("raw_people", step, "rows", n_in, n_out, counts, remedies)
