"""The Danish registers of prescriptions and laboratory results, and what a reader must find in them."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lifecourse.simulator.care import check_ups, draw_care
from lifecourse.simulator.columns import dates, day
from lifecourse.simulator.denmark_contacts import Residence
from lifecourse.simulator.hazards import DAYS_PER_YEAR, PeopleAtRisk

_PRESCRIPTIONS_FROM, _RESULTS_FROM = day("1995-01-01"), day("2008-01-01")
DANISH_CODES = pl.DataFrame(
    [
        ("cholesterol", "npu", "NPU01566", "mmol/L"),
        ("hba1c", "npu", "NPU27300", "mmol/mol"),
        ("creatinine", "npu", "NPU18016", "umol/L"),
        ("alt", "npu", "NPU19651", "U/L"),
        ("simvastatin", "atc", "C10AA01", None),
        ("ramipril", "atc", "C09AA05", None),
        ("metformin", "atc", "A10BA02", None),
        ("nicotine", "atc", "N07BA01", None),
        ("levothyroxine", "atc", "H03AA01", None),
        ("paracetamol", "atc", "N02BE01", None),
    ],
    ["name", "system", "code", "unit"],
    orient="row",
)


def draw_records(
    rng: np.random.Generator, people: Residence, exposure: PeopleAtRisk, known_day: NDArray, data_end: int
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """LMDB, the laboratory results and the true records, from the check-ups of adults who are in Denmark."""
    person, seen = check_ups(rng, len(people.birth), _PRESCRIPTIONS_FROM, data_end)
    kept = (seen > np.maximum(people.start, people.birth + 18 * DAYS_PER_YEAR)[person]) & (seen <= people.last[person])
    kept &= (seen < people.leave[person]) | (seen > people.back[person])
    person, seen = person[kept], seen[kept]
    care = draw_care(rng, exposure, known_day, person, seen).join(DANISH_CODES, "name", maintain_order="left")
    contact = care["contact"].to_numpy()
    care = care.with_columns(
        pl.col("value").round(1),
        person=person[contact],
        pnr=people.pnr.gather(person[contact]),
        date=dates(seen[contact]),
    )
    care = care.filter((pl.col("kind") == "drug") | pl.Series(seen[contact] >= _RESULTS_FROM))

    atc = pl.col("code")
    lmdb = care.filter(kind="drug").select("pnr", eksd="date", atc=atc, atc4=atc.str.head(5), apk=1, eksp=4995)
    results = care.filter(kind="measurement").select(
        patient_cpr="pnr",
        samplingdate="date",
        analysiscode="code",
        value=pl.col("value").cast(pl.String).str.replace(".", ",", literal=True),
        unit="unit",
    )
    # Packs that were handed back, and results that are words.
    lmdb = pl.concat([lmdb, lmdb.gather_every(100, 99).with_columns(apk=-1)])
    results = pl.concat([results, results.gather_every(100, 99).with_columns(value=pl.lit("NORMAL"))])
    return lmdb, results, care.with_columns(known_date="date")
