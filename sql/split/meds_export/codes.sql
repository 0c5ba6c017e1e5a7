SELECT
    code,
    name AS description,
    CASE WHEN icd10 <> '' THEN ['ICD10/' || rtrim(icd10[:3] || '.' || icd10[4:], '.')] END AS parent_codes
FROM (SELECT code, regexp_extract(code, '^DIAGNOSIS//ICD//10//(.+)', 1) AS icd10 FROM unnest(getvariable('codes')) t(code))
LEFT JOIN (SELECT 'DIAGNOSIS//' || regexp_replace(code, ':', '//') AS code, name FROM code_names) USING (code)
ORDER BY code
