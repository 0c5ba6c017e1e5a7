WITH given AS (
    SELECT subject_id AS id, bool_or(lower(split) IN getvariable('held_out')::VARCHAR[]) AS is_held_out
    FROM splits_file
    GROUP BY subject_id
),

people AS (
    SELECT
        *,
        CASE WHEN exit_date IS NULL THEN getvariable('follow_up') END AS rule,
        coalesce(getvariable('follow_up_end')::DATE, max(greatest(last_event_date, death_date)) OVER ()) AS end_date
    FROM subjects
    LEFT JOIN given ON id = padded(subject_id, getvariable('id_digits')::INTEGER)
    LEFT JOIN (SELECT person_id AS subject_id, absences AS lapses FROM lapses) USING (subject_id)
)

SELECT
    * REPLACE (
        CASE WHEN rule <> 'from-birth' THEN least(first_event_date, death_date) ELSE records_start_date END
            AS records_start_date,
        CASE
            WHEN rule = 'after-events' AND first_event_date IS NOT NULL
                THEN coalesce(death_date, least(last_event_date + 365, end_date))
            WHEN rule <> 'from-birth' THEN coalesce(death_date, last_event_date)
            ELSE exit_date
        END AS exit_date
    ),
    CASE WHEN rule = 'after-events' THEN lapses
        ELSE [{leave_date: day, return_date: return_dates[place]} FOR day, place IN leave_dates] END AS absences,
    CASE WHEN is_held_out THEN 'validation' WHEN NOT is_held_out THEN 'train' END AS given_split,
    NULL AS drop_reason
FROM people
