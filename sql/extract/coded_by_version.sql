-- A code is its text and its version: E8889 is a fall in ICD-9 and a metabolic disorder in ICD-10.
-- One with no version that is written system:CODE is passed on, as is ICD-9 where the study has a map of its own.
WITH tidy AS (
    SELECT
        * REPLACE (CASE icd_version WHEN 9 THEN tidy_icd9(code) WHEN 10 THEN tidy_code(code) ELSE code END AS code),
        coalesce(icd_version IS NULL AND code >= 'a' AND contains(code, ':'), false) AS is_other
    FROM versioned_diagnoses
)

SELECT
    person_id,
    CASE
        WHEN icd_version = 10 OR is_other THEN code
        WHEN icd_version = 9 THEN if(getvariable('has_icd9_map'), 'icd9:' || code, icd10)
    END AS code,
    source,
    date,
    known_date,
    is_main,
    CASE
        WHEN drop_reason IS NOT NULL THEN drop_reason
        WHEN is_other OR icd_version = 9 AND getvariable('has_icd9_map') THEN NULL
        WHEN icd_version IS NULL OR icd_version NOT IN (9, 10) THEN 'unknown ICD version'
        WHEN icd_version = 9 AND NOT getvariable('maps_icd9') THEN 'ICD-9, which the setting icd9 drops'
        WHEN icd_version = 9 AND code IS NOT NULL AND icd9 IS NULL THEN 'unknown ICD-9 code'
        WHEN icd_version = 9 AND code IS NOT NULL AND icd10 IS NULL THEN 'ICD-9 with no ICD-10 target'
    END AS drop_reason
FROM tidy
LEFT JOIN icd9_targets ON icd9 = code
