-- The day after which all but a hundredth of the diagnoses lie, and the share of the time followed that comes before it.
WITH days AS (
    SELECT date, sum(count(*)) OVER (ORDER BY date) / sum(count(*)) OVER () AS share
    FROM diagnoses
    GROUP BY date
),

beginning AS (SELECT min(date) AS nearly_first FROM days WHERE share >= 0.01)

SELECT
    any_value(nearly_first),
    sum(greatest(0, least(nearly_first, exit_date) - records_start_date)) / nullif(sum(exit_date - records_start_date), 0)
FROM people, beginning
