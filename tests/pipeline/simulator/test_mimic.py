import gzip
import zipfile
from collections import defaultdict
from datetime import date, datetime, timedelta

import polars as pl
import pytest
from scipy.stats import chi2_contingency

PEOPLE = 12_000
TABLES = ("patients", "admissions", "diagnoses_icd", "transfers", "d_icd_diagnoses")


def read(folder, table):
    return pl.read_csv(folder / f"hosp/{table}.csv.gz", infer_schema=False)


def test_a_plain_reading_of_the_files_gives_the_truth(simulated):
    folder = simulated("mimic", PEOPLE)
    stays, moves = defaultdict(list), defaultdict(list)
    for row in read(folder, "admissions").iter_rows(named=True):
        stays[row["subject_id"]].append(row)
    for subject, _, _, _, unit, moved_in, moved_out in read(folder, "transfers").drop_nulls().rows():
        moves[subject].append((datetime.fromisoformat(moved_out) - datetime.fromisoformat(moved_in), unit))
    people = {}
    for subject, gender, age, year, _, dod in read(folder, "patients").rows():
        if own := stays[subject]:
            entry = date.fromisoformat(min(stay["admittime"] for stay in own)[:10])
            last = date.fromisoformat(max(max(stay["dischtime"], stay["edouttime"] or "") for stay in own)[:10])
            death = dod and date.fromisoformat(dod)
            # A stay that begins after death is no sign that the person was still seen.
            alive = [stay for stay in own if not dod or stay["admittime"][:10] <= dod]
            seen = date.fromisoformat(max(max(stay["dischtime"], stay["edouttime"] or "") for stay in alive)[:10])
            sex, centre = {"F": "female", "M": "male"}[gender], max(moves[subject], key=lambda move: move[0])[1]
            people[subject] = (
                sex,
                date(int(year) - int(age), 1, 1),
                entry,
                entry,
                min(death or date.max, seen + timedelta(365)),
                death,
                centre,
            )
            assert not death or entry <= death <= last + timedelta(365)
    assert people == {
        subject: tuple(rest) for subject, *rest in pl.read_parquet(folder / "truth/people.parquet").rows()
    }
    assert len(people) < PEOPLE

    discharges = {stay["hadm_id"]: date.fromisoformat(stay["dischtime"][:10]) for own in stays.values() for stay in own}
    first = {}
    for subject, stay, _, code, _ in read(folder, "diagnoses_icd").filter(icd_version="10").rows():
        day = min(discharges[stay], people[subject][4])  # a stay that ends just after death counts on that day
        first[subject, code[:3]] = min(day, first.get((subject, code[:3]), day))
    truth = pl.read_parquet(folder / "truth/first_occurrences.parquet")
    assert first == {(subject, code): day for subject, code, day, _ in truth.rows()}


def test_visits_hold_and_carry_over_as_many_groups_as_the_demos(simulated, shared_data):
    ccs = pl.read_csv(shared_data / "code-maps/ccs_dx_icd10cm_2019_1.csv.gz", infer_schema=False)
    ccs = ccs.select(icd_code=pl.nth(0).str.strip_chars("' "), group=pl.nth(1))

    def figures(folder):
        coded = read(folder, "diagnoses_icd").filter(icd_version="10").join(ccs, "icd_code", "left")
        visits = coded.group_by("hadm_id").agg(pl.coalesce("group", "icd_code").unique())
        visits = visits.join(read(folder, "admissions"), "hadm_id").sort("admittime")
        visits = visits.with_columns(before=pl.col("group").shift().over("subject_id"), size=pl.col("group").list.len())
        carried = pl.col("group").list.set_intersection("before").list.len() / pl.col("size")
        return visits["size"].mean(), visits.drop_nulls("before").select(carried.mean()).item()

    ours, demo = figures(simulated("mimic", PEOPLE)), figures(shared_data / "mimic-iv-demo")
    print(f"groups a visit, and share carried over: simulated {ours}, demo {demo}")
    assert ours == pytest.approx(demo, rel=0.03)


def test_centres_differ_in_size_and_case_mix(simulated):
    folder = simulated("mimic", PEOPLE)
    people = pl.read_parquet(folder / "truth/people.parquet")
    sizes = people["centre"].value_counts(sort=True)["count"]
    assert len(sizes) >= 20
    assert sizes[0] > 20 * sizes[19]
    occurrences = pl.read_parquet(folder / "truth/first_occurrences.parquet").join(people, "person_id")
    mix = [
        [len(occurrences.filter(pl.col("code").str.starts_with(chapter), centre=centre)) for chapter in "CI"]
        for centre in ("Hematology/Oncology", "Medicine/Cardiology")
    ]
    assert mix[0][0] / mix[0][1] > 2 * mix[1][0] / mix[1][1]
    assert chi2_contingency(mix).pvalue < 1e-6


def test_a_heart_attack_brings_a_patient_in_on_the_day(simulated):
    folder = simulated("mimic", PEOPLE)
    people, onsets = (pl.read_parquet(folder / f"truth/{name}.parquet") for name in ("people", "onsets"))
    attacks = onsets.filter(code="I21").join(people, "person_id")
    attacks = attacks.with_columns(day=pl.col("birth_date") + pl.duration(days="age_days"))
    attacks = attacks.filter(pl.col("day") > pl.col("entry_date")).select("person_id", pl.col("day").cast(pl.String))
    admitted = set(read(folder, "admissions").select("subject_id", pl.col("admittime").str.head(10)).rows())
    # The rest come in the year after the data end.
    assert len(admitted & set(attacks.rows())) > 0.85 * len(attacks) > 100


def test_the_quirks_of_the_full_data_are_there(simulated):
    folder = simulated("mimic", PEOPLE)
    stays = read(folder, "admissions").join(read(folder, "patients"), "subject_id").sort("admittime")
    codes = read(folder, "diagnoses_icd")
    quirks = stays.select(
        negative_length=pl.col("dischtime") < pl.col("admittime"),
        after_death=pl.col("admittime").str.head(10) > pl.col("dod"),
        overlapping=pl.col("admittime") < pl.col("dischtime").shift().over("subject_id"),
        before_anchor_year=pl.col("admittime") < pl.col("anchor_year"),
        top_coded=pl.col("anchor_age") == "91",
        emergency_after_discharge=pl.col("edouttime").str.head(10) > pl.col("dischtime").str.head(10),
        no_diagnosis=~pl.col("hadm_id").is_in(codes["hadm_id"].implode()),
    )
    assert [name for name in quirks.columns if not quirks[name].any()] == []
    assert {("E8889", "9"), ("E8889", "10"), ("U071", "10"), ("0539", "9")} <= set(codes[:, 3:].unique().rows())
    assert codes.select("hadm_id", "icd_code").is_duplicated().any()
    assert read(folder, "transfers")["hadm_id"].has_nulls()


def test_columns_are_the_demos_and_codes_are_in_its_dictionary(simulated, shared_data):
    folder, demo = simulated("mimic", 300), shared_data / "mimic-iv-demo"
    for table in TABLES:
        assert read(folder, table).columns == read(demo, table).columns
    unknown = read(folder, "d_icd_diagnoses").join(read(demo, "d_icd_diagnoses"), ["icd_code", "icd_version"], "anti")
    assert set(unknown["icd_code"]) <= {"U071"}


def test_other_releases_hold_the_same_rows(simulated):
    with zipfile.ZipFile(simulated("mimic", 300, "zip") / "mimic-iv-3.1.zip") as archive:
        zipped = gzip.decompress(archive.read("mimic-iv-3.1/hosp/diagnoses_icd.csv.gz"))
    assert pl.read_csv(zipped, infer_schema=False).equals(read(simulated("mimic", 300), "diagnoses_icd"))
    core = simulated("mimic", 300, "1.0") / "core"
    patients, stays = (pl.read_csv(core / f"{table}.csv.gz", infer_schema=False) for table in TABLES[:2])
    deaths = {*patients.select("subject_id", "dod").drop_nulls().rows()}
    in_hospital = {*stays.select("subject_id", pl.col("deathtime").str.head(10)).drop_nulls().rows()}
    assert in_hospital - deaths
    assert deaths | in_hospital == {*read(simulated("mimic", 300), "patients")[:, [0, 5]].drop_nulls().rows()}


def test_the_benchmarks_keywords_give_the_proportions_of_release_3_1(simulated):
    folder = simulated("mimic", PEOPLE, "3.1", never_admitted_share=0.387, diagnoses_per_admission=11.66)
    scaled = [len(read(folder, table)) * 364_627 / PEOPLE for table in TABLES[1:4]]
    assert scaled == pytest.approx([546_028, 6_364_488, 2_400_000], rel=0.04)
