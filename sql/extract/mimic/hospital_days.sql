-- Each day of each stay, from arrival in the emergency department, with the day of discharge.
SELECT person_id, day::DATE AS date, max(discharge_date) AS discharge_date
FROM (
    SELECT
        person_id,
        discharge_time::DATE AS discharge_date,
        unnest(generate_series(least(emergency_in_time, admit_time)::DATE, discharge_date, INTERVAL 1 DAY)) AS day
    FROM raw_admissions
)
GROUP BY ALL
