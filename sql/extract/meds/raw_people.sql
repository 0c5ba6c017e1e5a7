WITH given AS (
    SELECT subject_id AS id, bool_or(lower(split) IN getvariable('held_out')::VARCHAR[]) AS is_held_out
    FROM splits_file
    GROUP BY subject_id
),

people AS (
    SELECT *, exit_date IS NULL AND NOT getvariable('is_from_birth') AS is_between_events
    FROM subjects
    LEFT JOIN given ON id = padded(subject_id, getvariable('id_digits')::INTEGER)
)

SELECT
    * REPLACE (
        CASE WHEN is_between_events THEN least(first_event_date, death_date) ELSE records_start_date END
            AS records_start_date,
        CASE WHEN is_between_events THEN last_event_date ELSE exit_date END AS exit_date
    ),
    [{leave_date: day, return_date: return_dates[place]} FOR day, place IN leave_dates] AS absences,
    CASE WHEN is_held_out THEN 'validation' WHEN NOT is_held_out THEN 'train' END AS given_split,
    CASE WHEN has_died AND death_date IS NULL THEN 'a death with no time' END AS drop_reason
FROM people
