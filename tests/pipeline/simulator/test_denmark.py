import csv
import re
from collections import Counter, defaultdict
from datetime import date

import polars as pl
import pyreadstat
import pytest

END = "2022-12-31"


def rows(path, separator=","):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter=separator))


def read_people(folder):
    deaths = {row["pnr"]: row["doddato"] for row in rows(folder / "dod.csv")}
    moves = defaultdict(list)
    for row in sorted(rows(folder / "vnds.csv"), key=lambda row: row["haend_dato"]):
        moves[row["pnr"]].append((row["indud_kode"], row["haend_dato"]))
    people = {}
    for row in rows(folder / "bef.csv"):
        own, death = moves[row["pnr"]], deaths.get(row["pnr"], "9999")
        start = max("1977-01-01", row["foed_dag"], own.pop(0)[1] if own and own[0][0] == "I" else "")
        leaves = min(END, death, own.pop()[1] if own and own[-1][0] == "U" else END)
        if sex := {"1": "male", "2": "female"}.get(row["koen"]):
            away = tuple(day for _, day in own)
            people[row["pnr"]] = (sex, row["foed_dag"], start, start, leaves, death if death <= END else None, away)
    return people


def read_diagnoses(folder, dropped):
    icd8 = defaultdict(list)
    for period in rows(folder / "maps/made_up_icd8_map.txt", "\t"):
        icd8[period["ICD8_CODE"]].append(period)
    contacts = {row["recnum"]: row for row in rows(folder / "lpr_adm.csv")}
    for row in rows(folder / "lpr_diag.csv"):
        contact, code = contacts[row["recnum"]], row["c_diag"]
        discharge = contact["d_uddto"].replace("-", "")
        targets = [
            period["ICD10_CODE"] for period in icd8[code] if period["START_DATE"] <= discharge <= period["END_DATE"]
        ]
        assert len(targets) <= 1
        code = targets[0] if targets else code[1:] if re.match(r"D[A-Z]\d\d", code) else ""
        if row["c_diagtype"] not in ("A", "B", "G") or row["c_diagmod"] in ("1", "2"):
            dropped["not established"] += 1
        elif not code:
            dropped["no diagnosis"] += 1
        else:
            yield contact["pnr"], code, contact["d_inddto"]
    certificates = {
        "dodsaars": ("d_dodsdto", "c_dod1", "c_dod2"),
        "dodsaasg": ("d_statdato", "c_dodtilgrundl_acme", "c_dod_21"),
        "dodsaarsager": ("doedsdato", "doedsaarsag_tilgrundliggende"),
    }
    for table, (day, *causes) in certificates.items():
        for row in rows(folder / f"{table}.csv"):
            yield from ((row["pnr"], row[cause], row[day]) for cause in causes if row[cause][:1].isalpha())


def test_a_plain_reading_of_the_files_gives_the_truth(simulated):
    folder = simulated("denmark", 5_000)
    people, first, dropped, kept = read_people(folder), {}, Counter(), 0
    for pnr, code, day in read_diagnoses(folder, dropped):
        if pnr not in people:
            dropped["unknown"] += 1
            continue
        _, birth, _, _, leaves, _, away = people[pnr]
        faults = {"unborn": day < birth, "gone": day > leaves, "abroad": away and away[0] <= day <= away[1]}
        dropped.update(fault for fault in faults if faults[fault])
        if not any(faults.values()):
            kept += 1
            first[pnr, code[:3]] = min(day, first.get((pnr, code[:3]), day))

    stay = pl.col("absences").list.first().struct
    truth = pl.read_parquet(folder / "truth/people.parquet")
    truth = truth.with_columns(stay["leave_date"], stay["return_date"]).drop("centre", "absences").cast(pl.String)
    assert people == {pnr: (*rest, (leave, back) if leave else ()) for pnr, *rest, leave, back in truth.rows()}
    occurrences = pl.read_parquet(folder / "truth/first_occurrences.parquet")
    assert first == {(pnr, code): str(day) for pnr, code, day, _ in occurrences.rows()}
    assert occurrences["date"].min() < date(1977, 1, 1)
    assert "R99" in occurrences["code"]
    assert set(dropped) == {"not established", "no diagnosis", "unknown", "unborn", "gone", "abroad"}
    assert dropped.total() - dropped["not established"] < kept / 100


def test_people_arrive_leave_return_and_die_and_some_contacts_are_long(simulated):
    folder = simulated("denmark", 5_000)
    shares = pl.read_parquet(folder / "truth/people.parquet").select(
        immigrants=(pl.col("entry_date") > pl.max_horizontal("birth_date", date(1977, 1, 1))).mean(),
        emigrants=((pl.col("exit_date") < date(2022, 12, 31)) & pl.col("death_date").is_null()).mean(),
        returned=pl.col("absences").is_not_null().mean(),
        dead=pl.col("death_date").is_not_null().mean(),
    )
    assert min(shares.row(0)) > 0.02
    contacts = pl.read_csv(folder / "lpr_adm.csv", infer_schema=False)
    assert len(contacts.filter(pl.col("d_inddto") < "2016", pl.col("d_uddto") > "2016-06")) > 20


def test_old_diseases_pile_up_when_the_register_opens_and_outpatients_make_a_step(simulated):
    first = pl.read_parquet(simulated("denmark", 5_000) / "truth/first_occurrences.parquet")
    cases = dict(first["date"].dt.year().value_counts().rows())
    assert cases[1977] > 2 * cases[1987]
    assert cases[1995] > 1.3 * cases[1994]


def test_a_fatal_stay_is_dated_at_admission_and_ends_with_the_death(simulated):
    folder = simulated("denmark", 5_000)
    contacts, codes, deaths = (
        pl.read_csv(folder / f"{name}.csv", infer_schema=False) for name in ("lpr_adm", "lpr_diag", "dod")
    )
    stays = codes.filter(pl.col("c_diag").str.contains("^D(I46|J69|R57)")).join(contacts, "recnum").join(deaths, "pnr")
    stays = stays.filter(~pl.col("doddato").str.starts_with("2019-03"))  # LPR2 closed its contacts
    assert 0.38 < stays["pnr"].n_unique() / (deaths["doddato"] >= "1994").sum() < 0.5
    assert (stays["d_uddto"] == stays["doddato"]).all()
    assert (stays["d_inddto"] < stays["doddato"]).mean() > 0.8


def test_the_map_has_the_published_columns_and_reuses_codes(simulated, shared_data):
    ours = rows(simulated("denmark", 300) / "maps/made_up_icd8_map.txt", "\t")
    assert list(ours[0]) == list(rows(shared_data / "icd8/10654_2023_1027_MOESM1_ESM.txt", "\t")[0])
    assert all(row["ICD8_TEXT"].startswith("MADE UP") for row in ours)
    assert len({row["ICD8_CODE"] for row in ours}) < len({(row["ICD8_CODE"], row["ICD10_CODE"][:3]) for row in ours})


def test_the_pairs_and_lpr3_share_out_the_same_contacts(simulated):
    def contacts(layout, name, person, start):
        return Counter(
            (row[person], row[start][:10]) for row in rows(simulated("denmark", 300, layout) / f"{name}.csv")
        )

    pairs = [contacts("lpr3-f", f"{pair}_adm", "pnr", "d_inddto") for pair in ("lpr", "psyk", "priv")]
    lpr3 = contacts("lpr3-f", "kontakter", "cpr", "dato_start")
    assert all(pairs)
    assert sum(pairs, lpr3) == contacts("lpr2", "lpr_adm", "pnr", "d_inddto")
    assert lpr3 < contacts("lpr-a", "lpr_a_kontakt", "pnr", "kont_starttidspunkt")


def test_everybody_is_in_a_snapshot(simulated):
    snapshots = simulated("denmark", 300, "by-year").glob("BEF*.csv")
    everybody = {row["pnr"] for row in rows(simulated("denmark", 300) / "bef.csv")}
    assert {row["pnr"] for snapshot in snapshots for row in rows(snapshot)} == everybody


def test_stata_files_keep_dates_and_leading_zeros(simulated):
    table, _ = pyreadstat.read_dta(simulated("denmark", 300, "stata") / "bef.dta")
    expected = [
        (row["pnr"], date.fromisoformat(row["foed_dag"])) for row in rows(simulated("denmark", 300) / "bef.csv")
    ]
    assert list(zip(table["pnr"], table["foed_dag"], strict=True)) == expected


def test_repeat_contacts_reach_the_rows_asked_for_and_change_no_truth(simulated):
    plain, padded = simulated("denmark", 5_000), simulated("denmark", 5_000, diagnoses_per_person=30)
    assert len(pl.read_csv(padded / "lpr_diag.csv", infer_schema=False)) == pytest.approx(150_000, rel=0.02)
    assert (plain / "truth/first_occurrences.parquet").read_bytes() == (
        padded / "truth/first_occurrences.parquet"
    ).read_bytes()
