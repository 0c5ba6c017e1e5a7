"""The second stage of training, which gives a bundle its effects of drugs, procedures and measurements."""

from dataclasses import replace
from typing import TYPE_CHECKING

from lifecourse.assets.delphi.sources import open_model, person_draw
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build
    from lifecourse.models.histories import Histories

# Beyond these, a random share of the people is used.
MOST_PEOPLE, MOST_RECORDS = 300_000, 15_000_000


def add_record_effects(build: "Build", table: str, among: str, seed: int = 0) -> None:
    """Fit them on the people of `follow_up` who meet `among`, and write the bundle in the folder `table` again."""
    from lifecourse.models.delphi.bundle import save_bundle
    from lifecourse.models.delphi.devices import single_threaded_workers
    from lifecourse.models.delphi.record_fit import FEWEST_PEOPLE, fit_record_effects

    kinds = build.study.delphi.record_kinds
    if not (people := people_with_records(build, among)):
        return
    build.progress("fitting the effects of drugs, procedures and measurements")
    model = open_model(build.folder(table), build.study.delphi.device)
    with single_threaded_workers(build.threads) as workers:
        effects = fit_record_effects(model, people, kinds, seed, workers)
    if effects:
        save_bundle(replace(model, record_effects=effects), build.folder(table))
    else:
        text = f"none of the kinds in inputs is recorded for {FEWEST_PEOPLE} people in train"
        build.note(table, f"Delphi reads no drug, procedure or measurement, since {text}.")


def people_with_records(build: "Build", among: str) -> "Histories | None":
    """None if they have none, or the study reads none."""
    from lifecourse.assets.split.histories import read_histories

    if not build.study.delphi.record_kinds:
        return None
    n_people, n_records = build.db.execute(query("split/count_records").format(among=among)).fetchall()[0]
    if not n_records:
        return None
    share = min(MOST_PEOPLE / n_people, MOST_RECORDS / n_records)
    return read_histories(build.db, f"({among}) AND {person_draw('records')} < {share}")
