-- A code is its text and its version: E8889 is a fall in ICD-9 and a metabolic disorder in ICD-10.
SELECT
    person_id,
    CASE icd_version WHEN 10 THEN code WHEN 9 THEN icd10 END AS code,
    source,
    date,
    known_date,
    CASE
        WHEN drop_reason IS NOT NULL THEN drop_reason
        WHEN icd_version IS NULL OR icd_version NOT IN (9, 10) THEN 'unknown ICD version'
        WHEN icd_version = 9 AND NOT getvariable('maps_icd9') THEN 'ICD-9, which the setting icd9 drops'
        WHEN icd_version = 9 AND code IS NOT NULL AND icd9 IS NULL THEN 'unknown ICD-9 code'
        WHEN icd_version = 9 AND code IS NOT NULL AND icd10 IS NULL THEN 'ICD-9 with no ICD-10 target'
    END AS drop_reason
FROM (SELECT * REPLACE (if(icd_version = 9, tidy_icd9(code), tidy_code(code)) AS code) FROM versioned_diagnoses)
LEFT JOIN icd9_targets ON icd9 = code
