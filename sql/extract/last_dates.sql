-- The last date of the extract, the date by which all but a thousandth of its records lie, and the number of records:
-- in all, and in the year up to that date.
WITH days AS (
    SELECT date, count(*) AS n
    FROM (SELECT date FROM raw_diagnoses UNION ALL SELECT death_date FROM raw_people)
    WHERE date IS NOT NULL
    GROUP BY date
),

-- Dates in the future are placeholders, unless the whole extract is shifted there.
past AS (
    SELECT date, n, sum(n) OVER (ORDER BY date) / sum(n) OVER () AS share
    FROM days
    WHERE date <= getvariable('today') OR (SELECT min(date) FROM days) > getvariable('today')
),

dated AS (SELECT *, min(date) FILTER (share >= 0.999) OVER () AS nearly_last FROM past)

SELECT max(date), max(nearly_last), sum(n), sum(n) FILTER (nearly_last - date BETWEEN 0 AND 364)
FROM dated
