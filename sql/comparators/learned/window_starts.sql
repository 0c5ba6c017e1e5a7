-- Windows like those of the test, laid end to end up to the cut-off. Whoever enters during one is predicted for from
-- then, and censored when it closes.
WITH landmarks AS (
    SELECT getvariable('cutoff') - (back * getvariable('window_days'))::INTEGER AS close_date
    FROM range(getvariable('landmarks')) AS counted (back)
)

SELECT
    person_id,
    greatest(
        close_date - getvariable('window_days')::INTEGER,
        birth_date + greatest(entry_age_days, washout_end_age_days) + getvariable('gap_days')::INTEGER
    ) AS start_date,
    close_date
FROM follow_up
CROSS JOIN landmarks
WHERE split = 'train'
    AND start_date < close_date
    AND is_aged(birth_date, start_date - getvariable('gap_days')::INTEGER, getvariable('ages'))
