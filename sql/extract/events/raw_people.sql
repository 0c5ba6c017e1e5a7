-- Leeds and LEEDS are one centre, under its commonest spelling.
WITH spellings AS (
    SELECT centre, first(name) OVER (PARTITION BY lower(name) ORDER BY n DESC, name DESC) AS name
    FROM (SELECT centre, tidy_name(centre) AS name, count(*) AS n FROM people_file GROUP BY centre)
)

SELECT
    * EXCLUDE (name) REPLACE (
        spellings.name AS centre,
        coalesce(bmi, CASE WHEN bmi_number <= 22 THEN 'low' WHEN bmi_number <= 28 THEN 'mid' WHEN bmi_number > 28 THEN 'high' END)
            AS bmi,
        -- Registers write the year 9999 for what has not happened.
        CASE WHEN year(exit_date) < 9999 THEN exit_date END AS exit_date,
        CASE WHEN year(death_date) < 9999 THEN death_date END AS death_date
    ),
    split AS given_split,
    NULL AS drop_reason
FROM dated_people
LEFT JOIN spellings USING (centre)
