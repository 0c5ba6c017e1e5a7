-- Somebody who is abroad when the registers start, or at the first snapshot, is followed from their return.
WITH statuses AS (SELECT person_id, max(status) AS status FROM person_rows WHERE status > '03' GROUP BY person_id),

dated AS (
    SELECT
        persons.*,
        status,
        stays,
        departure_date,
        deaths.date AS death_date,
        greatest(getvariable('records_start'), birth_date, arrival_date) AS earliest,
        greatest(earliest, list_max([s.return_date FOR s IN stays IF s.leave_date < earliest])) AS records_start_date,
        greatest(records_start_date, getvariable('first_snapshot')::DATE) AS listed
    FROM persons
    LEFT JOIN residence USING (person_id)
    LEFT JOIN deaths USING (person_id)
    LEFT JOIN statuses USING (person_id)
)

SELECT
    person_id,
    sex,
    birth_date,
    records_start_date,
    greatest(listed, list_max([s.return_date FOR s IN stays IF s.leave_date < listed])) AS entry_date,
    departure_date AS exit_date,
    death_date,
    getvariable('deaths_end')::DATE AS death_end_date,
    nullif([s FOR s IN stays IF s.leave_date >= records_start_date], []) AS absences,
    CASE
        WHEN status = '20' THEN 'no residence in Denmark (CPR status 20)'
        WHEN status IN ('30', '50', '60') THEN 'an annulled, doubled or changed number (CPR status 30, 50 or 60)'
        WHEN status IN ('05', '07') AND departure_date IS NULL THEN 'in Greenland since an unknown day (CPR status 05 or 07)'
        WHEN getvariable('has_periods') AND person_id NOT IN (SELECT person_id FROM residence_periods WHERE person_id IS NOT NULL)
            THEN 'no period of residence'
        WHEN death_date < birth_date THEN NULL  -- a fault, which the rules of all sources count
        WHEN least(death_date, departure_date) < getvariable('records_start')
            THEN 'died or left before the registers start'
    END AS drop_reason
FROM dated
