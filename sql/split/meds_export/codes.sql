SELECT
    code,
    NULL::VARCHAR AS description,
    CASE WHEN icd10 <> '' THEN ['ICD10/' || rtrim(icd10[:3] || '.' || icd10[4:], '.')] END AS parent_codes
FROM (SELECT code, regexp_extract(code, '^DIAGNOSIS//ICD//10//(.+)', 1) AS icd10 FROM unnest(getvariable('codes')) t(code))
ORDER BY code
