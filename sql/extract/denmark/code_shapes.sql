-- What each distinct code is, by its shape and never by its year.
WITH codes AS (
    SELECT
        source,
        code,
        count(*) AS n,
        regexp_replace(tidy_code(regexp_replace(code, '^(\d{5})[.,]0+$', '\1')), ' (\d)', '\1', 'g') AS tidy
    FROM raw_diagnoses
    GROUP BY source, code
),

-- Where ICD-10 has the prefix D, a bare E840 is an accident in ICD-8. Elsewhere it is cystic fibrosis.
registers AS (
    SELECT
        source,
        source <> 'death' AND coalesce(sum(n) FILTER (tidy SIMILAR TO 'D[A-Z]\d\d.*'), 0)
        >= coalesce(sum(n) FILTER (tidy SIMILAR TO '[A-DF-XZ]\d\d.*'), 0) AS has_prefix
    FROM codes
    GROUP BY source
)

SELECT
    source,
    code,
    n,
    tidy,
    CASE
        WHEN tidy SIMILAR TO 'D[A-Z]\d\d[0-9A-Z]{0,5}' THEN 'sks'
        WHEN tidy SIMILAR TO '\d{5}' THEN 'icd8'
        WHEN tidy SIMILAR TO '\d{1,4}' AND source = 'death' THEN 'icd8 cause'
        WHEN tidy SIMILAR TO '\d{1,4}' AND getvariable('short_icd8') = 'pad' THEN 'icd8'
        WHEN tidy SIMILAR TO '\d{1,4}' AND padded(tidy, 5) IN (SELECT icd8 FROM icd8_periods) THEN 'short'
        WHEN tidy SIMILAR TO '(E[89]|Y\d)\d{3}' OR (has_prefix AND tidy SIMILAR TO '(E[89]|Y\d)\d+')
            THEN 'icd8 external'
        WHEN has_prefix AND tidy SIMILAR TO '[A-Z]\d{5,}' THEN 'other branch'  -- T001202 is a site in pathology
        WHEN tidy SIMILAR TO '[A-Z]\d\d[0-9A-Z]{0,5}' THEN 'icd10'
        WHEN tidy SIMILAR TO '[A-Z]{2,5}\d[0-9A-Z]*|D[UV][A-Z]+' THEN 'other branch'
        ELSE 'invalid'
    END AS shape
FROM codes
JOIN registers USING (source)
