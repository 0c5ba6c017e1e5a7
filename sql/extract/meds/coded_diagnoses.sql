SELECT
    person_id,
    CASE WHEN is_icd9 THEN icd10 ELSE given END AS code,
    source,
    date,
    known_date,
    CASE
        WHEN is_icd9 AND NOT getvariable('maps_icd9') THEN 'ICD-9, which the setting icd9 drops'
        WHEN is_icd9 AND icd10 IS NULL THEN 'ICD-9 with no ICD-10 target'
    END AS drop_reason
FROM (SELECT *, code ^@ 'ICD9:' AS is_icd9, tidy_code(trim(split_part(code, ':', 2))) AS given FROM raw_diagnoses)
LEFT JOIN icd9_map ON icd9 = given
