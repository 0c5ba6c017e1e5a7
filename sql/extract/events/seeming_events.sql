-- Rows that are not taken for diagnoses unless they say so. A test of vitamin B12, or an ATC code, would pass for ICD-10.
SELECT
    *,
    CASE
        WHEN value IS NOT NULL AND unit IS NOT NULL THEN true
        WHEN system IS NULL AND strlen(code) = 7 THEN regexp_full_match(code, '[A-Z]\d\d[A-Z]{2}\d\d')
        ELSE false
    END AS seems_other
FROM events_file
