SELECT
    person_id,
    least(admit_time, discharge_time)::DATE AS first_date,
    greatest(admit_time, discharge_time, emergency_out_time)::DATE AS last_date
FROM raw_admissions

UNION ALL
SELECT person_id, least(intime, outtime)::DATE, greatest(intime, outtime)::DATE
FROM transfers
WHERE admission_id IS NULL
