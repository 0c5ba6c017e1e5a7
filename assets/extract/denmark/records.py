"""From the registers of prescriptions and of laboratory results to `raw_records`."""

from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.extract.denmark.kinds import LABORATORY_RESULTS, PRESCRIPTIONS
from lifecourse.assets.extract.load import load
from lifecourse.assets.extract.raw_records import write_raw_records
from lifecourse.assets.files.delivery import Delivery
from lifecourse.sql import query


def write_records(build: Build, delivery: Delivery) -> None:
    n_in = 0
    for view, kind in (("prescriptions", PRESCRIPTIONS), ("laboratory_results", LABORATORY_RESULTS)):
        n_rows = load(build, view, files := delivery.of(kind), kind.fields, "raw_records")
        if files and not n_rows:
            text = f"{files[0].file.name} has no rows, so its {kind.name} are not seen. Check the export."
            build.caution("people", Caution.REGISTER_FILE_EMPTY, text)
        n_in += n_rows
    write_raw_records(build, query("extract/denmark/records"), n_in, "gone_early")
