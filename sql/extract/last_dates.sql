-- The last date of the extract, and the date by which all but a thousandth of its records lie.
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
)

SELECT max(date), min(date) FILTER (share >= 0.999), coalesce(sum(n), 0)
FROM past
