-- Each start of a person's records and each return, with the days that they are then seen. Birth is no arrival, as it
-- brings no old diseases.
SELECT *, greatest(0, least(hospital_end_age_days, next_leave_age_days) - age_days) AS days_seen
FROM (
    SELECT
        *,
        list_min([a.leave_age_days FOR a IN absences IF a.return_age_days > age_days]) AS next_leave_age_days
    FROM (
        SELECT
            person_id,
            hospital_end_age_days,
            absences,
            false AS is_return,
            NULL::INTEGER AS leave_age_days,
            if(getvariable('records_start_at_entry'), entry_age_days, records_start_age_days) AS age_days
        FROM observed

        UNION ALL
        SELECT person_id, hospital_end_age_days, absences, true, unnest(absences, recursive := true)
        FROM observed
    )
    WHERE age_days > 0
)
