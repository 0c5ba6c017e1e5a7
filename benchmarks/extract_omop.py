"""Extraction of a made-up OMOP database, beside a bare DuckDB scan and group-by of the same files.

    python benchmarks/extract_omop.py SCRATCH [--people 1000000]

Each person has 100 rows, in CSV files with all the columns of CDM 5.4 and in no order. A million people take 12 GB,
which are written under SCRATCH once and used again.
"""

import argparse
import sys
from pathlib import Path

import duckdb
from measuring import measure, measure_extraction, print_costs

from lifecourse.assets.codes.maps import who_categories

# Whatever a row says follows from a hash of its number, and its person and day from its visit.
MACROS = """
CREATE MACRO draw(id, salt, n) AS (hash(id * 64 + salt) % n)::INTEGER;
CREATE MACRO common_first(id, salt, n) AS floor(n * (draw(id, salt, 1000000) / 1e6) ** 3)::INTEGER;
CREATE MACRO first_day(person) AS DATE '2005-01-01' + greatest(0, draw(person, 1, 9000) - 6000);
CREATE MACRO last_day_of(person) AS least(DATE '2022-12-31', first_day(person) + 20 + draw(person, 2, 18000));
CREATE MACRO person_of(visit) AS visit % getvariable('people');
CREATE MACRO day_of(visit) AS
    first_day(person_of(visit)) + draw(visit, 3, last_day_of(person_of(visit)) - first_day(person_of(visit)) - 9);
CREATE MACRO people() AS TABLE FROM range(getvariable('people')) AS each(id);
CREATE MACRO rows_of(each_person, salt, n_codes) AS TABLE
    SELECT id, visit, 1000000 + person_of(visit) AS person, day_of(visit) AS day,
        common_first(id, salt, n_codes) AS code
    FROM (
        SELECT id, draw(id, salt + 1, 10 * getvariable('people')) AS visit
        FROM range(each_person * getvariable('people')) AS each(id)
    );
"""
# For each table: its columns, and what fills them. Any other column is empty.
TABLES = {
    "person": (
        "person_id gender_concept_id year_of_birth month_of_birth day_of_birth birth_datetime race_concept_id "
        "ethnicity_concept_id location_id provider_id care_site_id person_source_value gender_source_value "
        "gender_source_concept_id race_source_value race_source_concept_id ethnicity_source_value "
        "ethnicity_source_concept_id",
        """1000000 + id AS person_id, 8507 + 25 * draw(id, 4, 2) AS gender_concept_id, 1930 + draw(id, 5, 70) AS
        year_of_birth, 1 + draw(id, 6, 12) AS month_of_birth, 0 AS race_concept_id, 0 AS ethnicity_concept_id, 1
        + draw(id, 7, 20) AS care_site_id FROM people()""",
    ),
    "observation_period": (
        "observation_period_id person_id observation_period_start_date observation_period_end_date "
        "period_type_concept_id",
        """id AS observation_period_id, 1000000 + id AS person_id, first_day(id) AS observation_period_start_date,
        last_day_of(id) AS observation_period_end_date, 32813 AS period_type_concept_id FROM people()""",
    ),
    "death": (
        "person_id death_date death_datetime death_type_concept_id cause_concept_id cause_source_value "
        "cause_source_concept_id",
        """1000000 + id AS person_id, last_day_of(id) AS death_date, 32815 AS death_type_concept_id FROM people()
        WHERE draw(id, 8, 4) = 0 AND last_day_of(id) < DATE '2022-12-31'""",
    ),
    "visit_occurrence": (
        "visit_occurrence_id person_id visit_concept_id visit_start_date visit_start_datetime visit_end_date "
        "visit_end_datetime visit_type_concept_id provider_id care_site_id visit_source_value visit_source_concept_id "
        "admitted_from_concept_id admitted_from_source_value discharged_to_concept_id discharged_to_source_value "
        "preceding_visit_occurrence_id",
        """id + 1 AS visit_occurrence_id, 1000000 + person_of(id) AS person_id, if(id % 11 = 0, 9201, 9202) AS
        visit_concept_id, day_of(id) AS visit_start_date, visit_start_date::TIMESTAMP AS visit_start_datetime,
        visit_start_date + if(id % 11 = 0, draw(id, 9, 9), 0) AS visit_end_date, visit_end_date::TIMESTAMP AS
        visit_end_datetime, 32817 AS visit_type_concept_id, 1 + draw(id, 10, 20) AS care_site_id, 0 AS
        visit_source_concept_id FROM range(10 * getvariable('people')) AS each(id)""",
    ),
    "condition_occurrence": (
        "condition_occurrence_id person_id condition_concept_id condition_start_date condition_start_datetime "
        "condition_end_date condition_end_datetime condition_type_concept_id condition_status_concept_id stop_reason "
        "provider_id visit_occurrence_id visit_detail_id condition_source_value condition_source_concept_id "
        "condition_status_source_value",
        """id AS condition_occurrence_id, person AS person_id, 4000000 + code AS condition_concept_id, day AS
        condition_start_date, day::TIMESTAMP AS condition_start_datetime, 32821 AS condition_type_concept_id,
        if(id % 3 = 0, 32902, 32908) AS condition_status_concept_id, visit + 1 AS visit_occurrence_id, icd10 AS
        condition_source_value, 45000000 + code AS condition_source_concept_id FROM rows_of(15, 12, 6000) JOIN
        icd10_codes USING (code)""",
    ),
    "drug_exposure": (
        "drug_exposure_id person_id drug_concept_id drug_exposure_start_date drug_exposure_start_datetime "
        "drug_exposure_end_date drug_exposure_end_datetime verbatim_end_date drug_type_concept_id stop_reason refills "
        "quantity days_supply sig route_concept_id lot_number provider_id visit_occurrence_id visit_detail_id "
        "drug_source_value drug_source_concept_id route_source_value dose_unit_source_value",
        """id AS drug_exposure_id, person AS person_id, 19000000 + code AS drug_concept_id, day AS
        drug_exposure_start_date, day::TIMESTAMP AS drug_exposure_start_datetime, day + 30 AS
        drug_exposure_end_date, (day + 30)::TIMESTAMP AS drug_exposure_end_datetime, 32838 AS
        drug_type_concept_id, 30 AS quantity, 30 AS days_supply, 4132161 AS route_concept_id, visit + 1 AS
        visit_occurrence_id, 10000000000 + 7919 * code AS drug_source_value, 0 AS drug_source_concept_id FROM
        rows_of(20, 14, 5000)""",
    ),
    "procedure_occurrence": (
        "procedure_occurrence_id person_id procedure_concept_id procedure_date procedure_datetime procedure_end_date "
        "procedure_end_datetime procedure_type_concept_id modifier_concept_id quantity provider_id visit_occurrence_id "
        "visit_detail_id procedure_source_value procedure_source_concept_id modifier_source_value",
        """id AS procedure_occurrence_id, person AS person_id, 2100000 + code AS procedure_concept_id, day AS
        procedure_date, day::TIMESTAMP AS procedure_datetime, 32821 AS procedure_type_concept_id, 1 AS quantity,
        visit + 1 AS visit_occurrence_id, 10000 + code AS procedure_source_value, 2100000 + code AS
        procedure_source_concept_id FROM rows_of(8, 16, 3000)""",
    ),
    "measurement": (
        "measurement_id person_id measurement_concept_id measurement_date measurement_datetime measurement_time "
        "measurement_type_concept_id operator_concept_id value_as_number value_as_concept_id unit_concept_id range_low "
        "range_high provider_id visit_occurrence_id visit_detail_id measurement_source_value "
        "measurement_source_concept_id unit_source_value unit_source_concept_id value_source_value "
        "measurement_event_id meas_event_field_concept_id",
        """id AS measurement_id, person AS person_id, 3100000 + code AS measurement_concept_id, day AS
        measurement_date, day::TIMESTAMP AS measurement_datetime, 32856 AS measurement_type_concept_id, 1 +
        draw(id, 20, 2000) / 10 AS value_as_number, 8840 AS unit_concept_id, 10 AS range_low, 150 AS range_high,
        visit + 1 AS visit_occurrence_id, 70000 + code || '-1' AS measurement_source_value, 3100000 + code AS
        measurement_source_concept_id, 'mg/dL' AS unit_source_value, value_as_number AS value_source_value FROM
        rows_of(45, 18, 1000)""",
    ),
    "concept": (
        "concept_id concept_name domain_id vocabulary_id concept_class_id standard_concept concept_code "
        "valid_start_date valid_end_date invalid_reason",
        """first_id + code AS concept_id, 'Concept ' || code AS concept_name, domain_id, vocabulary_id,
        coalesce(if(vocabulary_id = 'ICD10CM', icd10, NULL), first_code + code || ending) AS concept_code FROM
        icd10_codes, (VALUES (45000000, 'Condition', 'ICD10CM', 0, ''), (4000000, 'Condition', 'SNOMED',
        30000000, ''), (19000000, 'Drug', 'RxNorm', 300000, ''), (2100000, 'Procedure', 'CPT4', 10000, ''),
        (3100000, 'Measurement', 'LOINC', 70000, '-1') ) AS vocabularies(first_id, domain_id, vocabulary_id,
        first_code, ending)""",
    ),
}

# Each person's first day and count of each concept, from every table: one pass, with no rule and no check.
BARE_SCAN = """
import sys, duckdb
db = duckdb.connect(config={"memory_limit": "2500MB", "preserve_insertion_order": False, "temp_directory": sys.argv[2]})
for table, concept, day in (
    ("person", "gender_concept_id", "year_of_birth"),
    ("observation_period", "period_type_concept_id", "observation_period_start_date"),
    ("death", "cause_concept_id", "death_date"),
    ("visit_occurrence", "visit_concept_id", "visit_start_date"),
    ("condition_occurrence", "condition_concept_id", "condition_start_date"),
    ("drug_exposure", "drug_concept_id", "drug_exposure_start_date"),
    ("procedure_occurrence", "procedure_concept_id", "procedure_date"),
    ("measurement", "measurement_concept_id", "measurement_date"),
):
    rows = db.read_csv(f"{sys.argv[1]}/{table}.csv")
    rows.aggregate(f"person_id, {concept}, min({day}), count(*)").write_parquet(f"{sys.argv[2]}.parquet")
"""


def write_extract(folder: Path, n_people: int) -> None:
    (folder / "cdm").mkdir(parents=True, exist_ok=True)
    with duckdb.connect(config={"preserve_insertion_order": False, "memory_limit": "2GB"}) as db:
        db.execute(f"SET VARIABLE people = {n_people}; {MACROS}")
        db.register("categories", who_categories())
        db.execute(
            "CREATE TABLE icd10_codes AS SELECT row_number() OVER (ORDER BY hash(icd10)) - 1 AS code, icd10 "
            "FROM (SELECT code || '.' || digit AS icd10 FROM categories, range(4) AS each(digit))"
        )
        for table, (names, rows) in TABLES.items():
            filled = db.sql(f"SELECT {rows}").columns
            columns = ", ".join(name if name in filled else f"NULL AS {name}" for name in names.split())
            db.sql(f"SELECT {columns} FROM (SELECT {rows})").write_csv(str(folder / "cdm" / f"{table}.csv"))
    (folder / "study.toml").write_text('[cohorts.omop]\nsource = "omop"\npath = "cdm"\n', encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--people", type=int, default=1_000_000)
    arguments = parser.parse_args()
    folder = arguments.scratch / f"omop-{arguments.people}"
    if not (folder / "study.toml").exists():
        write_extract(folder, arguments.people)
    costs = {
        "bare DuckDB scan": measure(sys.executable, "-c", BARE_SCAN, folder / "cdm", folder / "bare"),
        "run --until extract": measure_extraction(folder),
    }
    print_costs(f"{arguments.people:,} made-up people, {100 * arguments.people:,} rows", costs, "bare DuckDB scan")


if __name__ == "__main__":
    main()
