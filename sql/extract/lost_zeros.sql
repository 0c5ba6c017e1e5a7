-- Where no ICD-9 code starts with a zero: the codes that are unknown as they stand and known with one or two.
WITH codes AS (SELECT tidy_icd9(code) AS code, count(*) AS n FROM versioned_diagnoses WHERE icd_version = 9 GROUP BY ALL),
known AS (SELECT icd9 FROM icd9_targets)

SELECT CASE WHEN bool_or(code ^@ '0') THEN 0 ELSE coalesce(
    sum(n) FILTER (code NOT IN (FROM known) AND ('0' || code IN (FROM known) OR '00' || code IN (FROM known))), 0
) END
FROM codes
