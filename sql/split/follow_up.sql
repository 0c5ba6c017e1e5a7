-- A short absence hides few diseases, so a return borrows no more of the start's wash-out than its own length.
WITH washouts AS (
    SELECT
        person_id,
        max(age_days + contact_day + getvariable('start_days')::INTEGER) FILTER (NOT is_return) AS start_washout_end,
        list_sort(list({
            leave_age_days: leave_age_days,
            return_age_days: age_days,
            washout_end_age_days: age_days + contact_day + greatest(
                getvariable('return_days'), least(getvariable('start_days'), age_days - leave_age_days)
            )::INTEGER
        }) FILTER (is_return)) AS returns
    FROM contacts
    GROUP BY person_id
)

SELECT
    observed.* REPLACE (coalesce(returns, []) AS absences),
    coalesce(start_washout_end, records_start_age_days) AS washout_end_age_days
FROM observed
LEFT JOIN washouts USING (person_id)
