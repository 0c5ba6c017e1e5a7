-- The starts at which a person is alive and followed, and the last day of the window on which each register sees them.
-- Death within the window is no loss to follow-up. Every window closes by the cut-off, so no later date can matter.
WITH followed AS (
    SELECT
        *,
        least(exit_date, close_date, next_leave(absences, start_date)) AS last_seen_date,
        CASE WHEN death_date <= last_seen_date THEN close_date ELSE last_seen_date END AS end_date
    FROM starts
    JOIN people USING (person_id)
    JOIN (SELECT person_id, split, tuning FROM follow_up) USING (person_id)
    WHERE close_date <= getvariable('cutoff') AND start_date >= greatest(entry_date, records_start_date)
)

SELECT
    (row_number() OVER (ORDER BY person_id, start_date) - 1)::INTEGER AS example,
    (dense_rank() OVER (ORDER BY person_id) - 1)::INTEGER AS person,
    person_id,
    sex,
    split,
    tuning,
    age_in_days(birth_date, start_date) AS age_days,
    start_date,
    close_date,
    least(end_date, hospital_end_date) AS hospital_date,
    least(end_date, cancer_end_date) AS cancer_date,
    least(end_date, death_end_date) AS death_register_date
FROM followed
WHERE last_seen_date > start_date
