"""The tables of a delivery from the Health Data Authority, made from those under the other layouts' names."""

from collections.abc import Iterator
from datetime import date, timedelta

import polars as pl

# CPR has addresses from about this day.
_ADDRESSES_FROM = date(1971, 1, 1)


def authority_tables(name: str, table: pl.DataFrame, persons: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """What the Authority delivers in place of one table: none, one or two."""
    if name == "t_person":
        people = table.rename({"v_pnr": "v_pnr_encrypted"})
        yield "cpr3_t_person", people.with_columns(v_mor_pnr_encrypted=pl.col("v_pnr_encrypted").shift())
        yield "CPR3_dansk_ophold_periode_unik", _periods(persons)
        yield "cpr3_t_adresse_udland_hist", _stays_abroad(persons)
    elif name in ("dodsaars", "dodsaasg"):
        causes = table.rename(lambda column: column.replace("c_dod_", "c_dod")).rename({"pnr": "k_cpr_encrypted"})
        yield f"DAR_t_dodsaarsag_{1 if name == 'dodsaars' else 2}", causes
    elif name == "kontakter":
        yield "LPR_F_kontakter", table.rename({"cpr": "cpr_encrypted"})
        yield "LPR_F_kontaktlokationer", table.drop("cpr").with_columns(sorenhed=pl.lit("1"), fravaer=pl.lit("Nej"))
    elif name == "diagnoser":
        yield "LPR_F_diagnoser", table
    elif name == "lmdb":
        yield "LMS_epikur", table.rename({"pnr": "cpr_encrypted"})
    elif name == "lab_dm_forsker":
        yield "LAB_lab_dm_forsker", table.rename({"patient_cpr": "patient_cpr_encrypted"})
    elif name.startswith("t_"):
        prefix = "minipas_t_" if "priv" in name else "lpr2_mdl_t_"
        yield (
            prefix + name.removeprefix("t_").removeprefix("priv_"),
            table.rename({"v_cpr": "v_cpr_encrypted"}, strict=False),
        )


def _periods(persons: pl.DataFrame) -> pl.DataFrame:
    """In Denmark. A change of address within it may start a new one on the next day."""
    start = pl.coalesce("arrival", pl.max_horizontal("birth", pl.lit(_ADDRESSES_FROM)))
    moved = start + timedelta(10)
    last = pl.col("emigration")
    spans = (
        persons.select("pnr", start=start, end=moved),
        persons.select("pnr", start=moved + timedelta(1), end=pl.coalesce("leave", last)),
        persons.drop_nulls("back").select("pnr", start="back", end=last),
    )
    return pl.concat(spans).select(v_pnr_encrypted="pnr", dk_adresse_start="start", dk_adresse_slut="end")


def _stays_abroad(persons: pl.DataFrame) -> pl.DataFrame:
    """Those that have ended, and for some a wrong version that was corrected."""
    stays = persons.drop_nulls("leave").select("pnr", "leave", "back", mark=pl.lit(None, pl.String))
    corrected = stays.gather_every(3).with_columns(pl.col("leave") - timedelta(300), mark=pl.lit("K"))
    arrivals = persons.drop_nulls("arrival").select("pnr", back="arrival")
    return pl.concat([stays, corrected, arrivals], how="diagonal").select(
        v_pnr_encrypted="pnr", c_annkor="mark", d_udrejse_dato="leave", d_indrejse_dato="back"
    )
