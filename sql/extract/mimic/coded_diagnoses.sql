-- A code is its text and its version: E8889 is a fall in ICD-9 and a metabolic disorder in ICD-10.
SELECT
    person_id,
    CASE icd_version WHEN 10 THEN tidy_code(code) WHEN 9 THEN icd10 END AS code,
    source,
    date,
    known_date,
    CASE
        WHEN date IS NULL THEN 'unknown person or admission'
        WHEN icd_version IS NULL OR icd_version NOT IN (9, 10) THEN 'unknown ICD version'
        WHEN icd_version = 9 AND NOT getvariable('maps_icd9') THEN 'ICD-9, which the setting icd9 drops'
        WHEN icd_version = 9 AND icd10 IS NULL AND regexp_full_match(tidy_code(code), '\d{3,5}|V\d{2,4}|E\d{3,4}')
            THEN 'ICD-9 with no ICD-10 target'
    END AS drop_reason
FROM raw_diagnoses
LEFT JOIN icd9_map ON icd9 = tidy_code(code)
