-- Leeds and LEEDS are one centre, under its commonest spelling.
WITH spellings AS (
    SELECT centre, first(name) OVER (PARTITION BY lower(name) ORDER BY n DESC, name DESC) AS name
    FROM (SELECT centre, tidy_name(centre) AS name, count(*) AS n FROM people_file GROUP BY centre)
)

SELECT
    * EXCLUDE (name) REPLACE (
        named_sex(sex) AS sex,
        spellings.name AS centre,
        -- Registers write the year 9999 for what has not happened.
        CASE WHEN year(exit_date) < 9999 THEN exit_date END AS exit_date,
        CASE WHEN year(death_date) < 9999 THEN death_date END AS death_date,
        CASE WHEN lower(bmi) IN ('low', 'mid', 'high') THEN lower(bmi) END AS bmi,
        CASE WHEN lower(smoking) IN ('low', 'mid', 'high') THEN lower(smoking) END AS smoking,
        CASE WHEN lower(alcohol) IN ('low', 'mid', 'high') THEN lower(alcohol) END AS alcohol
    ),
    NULL AS drop_reason
FROM people_file
LEFT JOIN spellings USING (centre)
