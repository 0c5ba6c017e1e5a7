-- A stay's diagnoses are dated at discharge, so its records are known then too. Known earlier, insulin on the ward
-- would foretell a diagnosis of diabetes that had been made already, and any test would foretell a discharge.
WITH discharges AS (SELECT person_id, admission_id, discharge_time::DATE AS known_date FROM raw_admissions),

records AS (
    SELECT person_id, 'drug' AS kind, 'name' AS system, lower(code) AS code, coalesce(time::DATE, known_date) AS date,
        known_date, NULL::DOUBLE AS value, NULL::VARCHAR AS unit
    FROM prescriptions
    LEFT JOIN discharges USING (person_id, admission_id)

    UNION ALL
    SELECT person_id, 'procedure', if(icd_version = 9, 'icd9proc', 'icd10pcs'), if(icd_version IN (9, 10), code, NULL),
        coalesce(date, known_date), known_date, NULL, NULL
    FROM procedures_icd
    LEFT JOIN discharges USING (person_id, admission_id)

    UNION ALL
    SELECT person_id, 'measurement', 'mimic', item::VARCHAR, time::DATE, store_time::DATE, value, unit FROM labevents

    UNION ALL
    SELECT person_id, 'measurement', 'omr', code, date, date, value, unit FROM outpatient_values
)

SELECT records.* REPLACE (greatest(date, known_date, discharge_date) AS known_date), NULL::VARCHAR AS drop_reason
FROM records
LEFT JOIN hospital_days USING (person_id, date)
