-- Each person's time with a GP. Registrations that overlap, or are up to a month apart, are one period.
-- A record from after `previous_day` up to `last_day` is known from `first_day`, when the practice got the history.
-- After a person's last period comes one with no first day.
WITH registered AS (SELECT DISTINCT person_id, first_day, last_day FROM registrations WHERE drop_reason IS NULL),

numbered AS (
    SELECT *, count_if(is_new) OVER (PARTITION BY person_id ORDER BY first_day, last_day) AS period
    FROM (
        SELECT *, coalesce(first_day - max(last_day) OVER earlier > 31, true) AS is_new
        FROM registered
        WINDOW earlier AS (PARTITION BY person_id ORDER BY first_day, last_day ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
    )
),

periods AS (
    SELECT person_id, min(first_day) AS first_day, max(last_day) AS last_day FROM numbered GROUP BY person_id, period

    UNION ALL
    SELECT person_id, NULL, 'infinity'::DATE FROM registered GROUP BY person_id
)

SELECT *, lag(last_day, 1, '-infinity'::DATE) OVER (PARTITION BY person_id ORDER BY last_day) AS previous_day
FROM periods
