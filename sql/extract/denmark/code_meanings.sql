-- For each distinct code of a register, exactly one row for any day.
SELECT
    source,
    code AS raw_code,
    CASE
        WHEN shape = 'sks' THEN tidy[2:]
        WHEN shape = 'icd10' THEN tidy
        WHEN is_icd10(icd10) THEN icd10
    END AS icd10,
    coalesce(from_date, '-infinity') AS from_date,
    coalesce(to_date, 'infinity') AS to_date,
    CASE
        WHEN shape = 'icd8' AND icd8 IS NULL THEN 'an ICD-8 code that the map lacks'
        WHEN shape = 'icd8' AND icd8_periods.icd10 IS NULL THEN 'ICD-8 code with no ICD-10 equivalent'
        WHEN shape = 'icd8 cause' THEN 'ICD-8 cause of death, too short to map'
        WHEN shape = 'short' THEN 'ICD-8 code of under five digits'
        WHEN shape = 'icd8 external' THEN 'ICD-8 external cause or contact without disease'
        WHEN shape = 'other branch' THEN 'SKS code that is not a diagnosis'
    END AS drop_reason
FROM code_shapes
LEFT JOIN icd8_periods ON icd8 = CASE WHEN shape = 'icd8' THEN padded(tidy, 5) END
