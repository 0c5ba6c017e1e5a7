WITH by_code AS (SELECT token_of(code) AS code, n FROM (SELECT code, count(*) AS n FROM diagnoses GROUP BY ALL)),

by_year AS (SELECT source, year(date)::INTEGER AS year, count(*) AS n FROM diagnoses GROUP BY ALL),

records AS NOT MATERIALIZED (
    SELECT 'drugs' AS step, person_id, system, date FROM drugs
    UNION ALL SELECT 'procedures', person_id, system, date FROM procedures
    UNION ALL SELECT 'measurements', person_id, system, date FROM measurements
),

measures AS (
    SELECT 'rows' AS section, 'diagnoses' AS step, 'diagnoses kept' AS measure, source, year, sum(n) AS count,
        sum(sum(n)) OVER () AS out_of
    FROM by_year
    GROUP BY source, year

    UNION ALL BY NAME
    SELECT 'rows' AS section, step, step || ' kept' AS measure, system AS source, year, n AS count,
        sum(n) OVER (PARTITION BY step) AS out_of
    FROM (SELECT step, system, year(date)::INTEGER AS year, count(*) AS n FROM records GROUP BY ALL)

    UNION ALL BY NAME
    SELECT 'missing' AS section, 'people' AS step, 'no ' || kept AS measure, out_of - n AS count, out_of
    FROM (SELECT step AS kept, count(DISTINCT person_id) AS n FROM records GROUP BY step),
        (SELECT count(*) AS out_of FROM people)

    UNION ALL BY NAME
    SELECT 'kept' AS section, 'measurements' AS step, measure, count, out_of
    FROM (
        SELECT
            sum(n_rows) FILTER (value_factor <> 1) AS "values that models read in another unit",
            sum(n_rows) FILTER (unit IS NULL) AS "values with no unit",
            sum(n_rows) AS out_of
        FROM record_codes
        WHERE kind = 'measurement'
    )
    UNPIVOT (count FOR measure IN ("values that models read in another unit", "values with no unit"))

    UNION ALL BY NAME
    SELECT 'dropped' AS section, step, reason AS measure, count, n_in AS out_of
    FROM attrition
    WHERE count > 0

    UNION ALL BY NAME
    SELECT 'kept' AS section, 'diagnoses' AS step, 'codes that WHO''s ICD-10 of 2019 lacks' AS measure,
        coalesce(sum(n) FILTER (code NOT IN (FROM who_categories)), 0) AS count, sum(n) AS out_of
    FROM by_code
    WHERE is_icd10(code)
    HAVING count(*) > 0

    UNION ALL BY NAME
    SELECT CASE WHEN measure ^@ 'unreadable' THEN 'missing' ELSE 'kept' END AS section, *
    FROM counted

    UNION ALL BY NAME
    SELECT 'missing' AS section, 'people' AS step, 'no ' || name AS measure, out_of - filled AS count, out_of
    FROM (SELECT count(*) AS out_of, count(COLUMNS('^(centre|bmi|smoking|alcohol)$')) FROM people)
    UNPIVOT (filled FOR name IN (centre, bmi, smoking, alcohol))

    UNION ALL BY NAME
    SELECT 'missing' AS section, 'people' AS step, 'no diagnosis' AS measure,
        count(*) - (SELECT count(DISTINCT person_id) FROM first_occurrences) AS count, count(*) AS out_of
    FROM people
)

SELECT section, step, measure, source, year, count::BIGINT AS count, out_of::BIGINT AS out_of,
    (count / nullif(out_of, 0))::DOUBLE AS share
FROM measures
ORDER BY section, step, measure, source, year
