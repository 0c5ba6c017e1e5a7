-- As in the paper, repeats of a group are kept, and a code that the grouper lacks is its own token.
-- One of ICD-9 is marked, for 250 is also a CCS group.
SELECT
    person_id,
    admission_id,
    list(coalesce(code_group, CASE icd_version WHEN 9 THEN 'ICD9:' ELSE '' END || code) ORDER BY seq_num, code) AS groups,
    count(*) FILTER (code_group IS NULL) AS n_ungrouped
FROM (SELECT * REPLACE (tidy_code(code) AS code) FROM raw_diagnoses)
LEFT JOIN grouper USING (icd_version, code)
WHERE icd_version = 10 AND is_icd10(code) OR icd_version = 9 AND getvariable('maps_icd9') AND code IS NOT NULL
GROUP BY person_id, admission_id
