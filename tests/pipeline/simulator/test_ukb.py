import csv
import gzip
import re
from dataclasses import replace
from datetime import date

import polars as pl
import pytest

from lifecourse.simulator import simulate, simulation
from lifecourse.simulator.effects import make_hazards
from lifecourse.simulator.hazards import Effect
from lifecourse.simulator.ukb_fields import ICD9_CANCERS, first_occurrence_fields, labels, titles

END = date(2022, 12, 31)


def read_tab(folder):
    return pl.read_csv(
        folder / "ukb_simulated.tab", separator="\t", quote_char=None, null_values="NA", infer_schema=False
    )


def header(path, separator=","):
    with path.open(newline="", encoding="utf-8") as file:
        return next(csv.reader(file, delimiter=separator))


def read_sample(shared_data, name):
    return pl.read_csv(shared_data / "ukb-dummy" / name, separator="\t", quote_char=None, infer_schema=False)


def test_a_plain_reading_of_the_file_gives_the_truth(simulated):
    folder = simulated("ukb", 4_000)
    icd9 = {old: new for new, (old, _) in ICD9_CANCERS.items()}
    people, first, entries, dropped = set(), {}, 0, 0
    for row in read_tab(folder).iter_rows(named=True):
        if not (row["f.31.0.0"] and row["f.34.0.0"]):
            continue
        birth = date(int(row["f.34.0.0"]), int(row["f.52.0.0"]), 1)
        entry, lost, death = (
            row[f"f.{field}.0.0"] and date.fromisoformat(row[f"f.{field}.0.0"]) for field in (53, 191, 40000)
        )
        leaves = min(day for day in (lost, death, END) if day)
        sex = "male" if row["f.31.0.0"] == "1" else "female"
        people.add(
            (row["f.eid"], sex, birth, birth, entry, leaves, death if death == leaves else None, row["f.54.0.0"])
        )
        found = [(code, row.get(f"f.{field}.0.0")) for code, field in first_occurrence_fields().items()]
        found += [
            (row[f"f.40006.{i}.0"] or icd9.get(row.get(f"f.40013.{i}.0")), row[f"f.40005.{i}.0"]) for i in range(17)
        ]
        found += [(row[cause], row["f.40000.0.0"]) for cause in ("f.40001.0.0", "f.40002.0.1")]
        meanings = {"1902-02-02": birth, "1903-03-03": birth + (date(birth.year, 12, 31) - birth) // 2}
        for code, text in found:
            if code and text:
                day, key = meanings.get(text, date.fromisoformat(text)), (row["f.eid"], code[:3])
                entries += 1
                if birth <= day <= leaves:
                    first[key] = min(day, first.get(key, day))
                else:
                    dropped += 1
    assert people == set(pl.read_parquet(folder / "truth/people.parquet")[:, :8].rows())
    truth = pl.read_parquet(folder / "truth/first_occurrences.parquet")
    assert first == {(person, code): day for person, code, day, _ in truth.rows()}
    assert {"Q21", "Q65", "R99"} <= set(truth["code"])
    assert 0 < dropped < entries / 100


def reports(folder):
    """The code, date and source of each first occurrence in the file, with the day of recruitment."""
    table, fields = read_tab(folder), first_occurrence_fields()
    return pl.concat(
        table.select(
            eid="f.eid",
            code=pl.lit(code),
            entry=pl.col("f.53.0.0").str.to_date(),
            date=pl.col(f"f.{fields[code]}.0.0").str.to_date(),
            source=pl.col(f"f.{fields[code] + 1}.0.0").str.head(1).replace({"3": "gp", "4": "hospital", "5": "self"}),
        ).filter(pl.col("date").is_between(date(1935, 1, 1), END))
        for code in ("M54", "K21", "I10", "I21", "K57")
    )


def test_each_source_has_its_own_years(simulated):
    rows = reports(simulated("ukb", 40_000))
    gp, told, hospital = (rows.filter(source=source) for source in ("gp", "self", "hospital"))
    assert date(2017, 3, 31) < gp["date"].max() <= date(2017, 8, 31)
    assert (told["date"] <= told["entry"]).all()
    assert (told["date"].dt.strftime("%m-%d") == "07-01").mean() > 0.8
    assert hospital["date"].min().year == 1981

    def cases(table, *years):
        return table["date"].dt.year().is_in(years).sum()

    assert cases(hospital, 1998) > 8 * cases(hospital, 1996)
    assert cases(hospital, 1998) > 1.2 * cases(hospital, 2004)
    back_pain = rows.filter(code="M54")
    assert cases(back_pain, 2014, 2015) > 3 * cases(back_pain, 2018, 2019)


def test_under_half_have_a_disease_from_a_gp(simulated):
    sources = read_tab(simulated("ukb", 4_000)).select(r"^f\.13\d{3}[13579]\.0\.0$")
    from_gp = sources.select(pl.any_horizontal(pl.all().str.starts_with("3").fill_null(False))).to_series()
    assert 0.38 < from_gp.mean() < 0.47


def test_only_survivors_are_recruited(tmp_path, monkeypatch):
    """Where a heart attack kills within days, hardly a recruit has had one."""
    hazards = make_hazards()
    lethal = replace(hazards, effects=(*hazards.effects, Effect("lasting", "I21", "death", 1e5)))
    monkeypatch.setattr(simulation, "make_hazards", lambda seed: lethal)
    simulate("ukb", tmp_path, 3_000, 0)
    people, first = (pl.read_parquet(tmp_path / f"truth/{name}.parquet") for name in ("people", "first_occurrences"))
    attacks = first.filter(code="I21").join(people, "person_id")
    assert (attacks["date"] <= attacks["entry_date"]).sum() < 3
    assert len(attacks) > 50
    assert len(people) > 2_980


def test_lifestyle_levels_follow_from_the_answers(simulated):
    folder = simulated("ukb", 4_000)
    people = pl.read_parquet(folder / "truth/people.parquet").join(
        read_tab(folder), left_on="person_id", right_on="f.eid"
    )
    smoking = {"0": "low", "2": "mid", "1": "high", "-3": None, None: None}
    alcohol = {"6": "low", "5": "low", "4": "low", "3": "mid", "2": "mid", "1": "high", "-3": None, None: None}
    assert set(people.select("f.1239.0.0", "smoking").rows()) == set(smoking.items())
    assert set(people.select("f.1558.0.0", "alcohol").rows()) == set(alcohol.items())
    bmi = [text and ("low", "mid", "high")[(float(text) > 22) + (float(text) > 28)] for text in people["f.21001.0.0"]]
    assert people["bmi"].to_list() == bmi


@pytest.mark.parametrize(
    ("field", "code"), [(4080, "I10"), (30750, "E11"), (30690, "E78"), (26223, "I25"), (22189, "I25")]
)
def test_measurements_at_recruitment_foretell_disease(simulated, field, code):
    folder = simulated("ukb", 40_000)
    columns = ["f.eid", "f.53.0.0", f"f.{field}.0.0", f"f.{first_occurrence_fields()[code]}.0.0"]
    table = read_tab(folder).select(columns)
    table.columns = ["eid", "entry", "value", "onset"]
    table = table.filter(pl.col("onset").is_null() | (pl.col("onset") > pl.col("entry"))).cast({"value": pl.Float64})
    assert table.select(pl.corr("value", pl.col("onset").is_not_null())).item() > 4 / len(table) ** 0.5


def test_field_numbers_and_titles_are_the_showcases(shared_data):
    showcase = dict(
        read_sample(shared_data, "showcase_fields.tsv").select(pl.col("field_id").cast(int), "title").rows()
    )
    dated = {match[1]: field for field, title in showcase.items() if (match := re.match(r"Date (\w\d\d) first", title))}
    assert first_occurrence_fields() == dated
    ours = {field: title for field, title in titles().items() if field in showcase and field < 130_000}
    assert len(ours) > 50
    assert ours == {field: showcase[field] for field in ours}


def test_labels_are_those_of_the_codings(shared_data):
    fields = read_sample(shared_data, "showcase_fields.tsv").join(
        read_sample(shared_data, "codings.tsv"), "encoding_id"
    )
    pairs = [
        (labels(int(field))[code], meaning)
        for field, code, meaning in fields.select("field_id", "coding", "meaning").rows()
        if code in labels(int(field))
    ]
    assert len(pairs) > 100
    assert [pair for pair in pairs if pair[0] != pair[1]] == []


def test_rap_columns_are_named_as_the_platform_names_them(simulated, shared_data):
    real = dict(pl.read_csv(shared_data / "ukb-dummy/rap_columns.csv").rows())
    names, headings = (
        header(simulated("ukb", 300, layout) / "participant.csv") for layout in ("rap-names", "rap-titles")
    )
    known_fields = {name.split("_")[0] for name in real}
    ours = {name: heading for name, heading in zip(names, headings, strict=True) if name.split("_")[0] in known_fields}
    assert len(ours) > 300
    assert {name: heading for name, heading in ours.items() if real.get(name) != heading} == {}


def test_icd9_cancers_have_one_category_in_the_equivalence_mappings(shared_data):
    with gzip.open(shared_data / "code-maps/2018_I9gem.txt.gz", "rt") as file:
        pairs = [line.split()[:2] for line in file]
    for category, (code, _) in ICD9_CANCERS.items():
        assert {new[:3] for old, new in pairs if old == code} == {category}


def test_padding_reaches_the_width_and_changes_no_value(simulated):
    plain, padded = read_tab(simulated("ukb", 300)), read_tab(simulated("ukb", 300, columns=2_500))
    assert padded.width == 2_500
    assert padded.select(plain.columns).equals(plain)


def test_padding_fills_up_to_the_first_occurrences_asked_for(simulated):
    plain = read_tab(simulated("ukb", 300))
    padded = read_tab(simulated("ukb", 300, columns=2_500, first_occurrences=25))
    dates = [name for name in padded.columns[1:] if (field := int(name.split(".")[1])) >= 130_000 and field % 2 == 0]
    assert sum(padded[name].count() for name in dates) / 300 == pytest.approx(25, abs=1)
    assert padded.select(plain.columns).equals(plain)
