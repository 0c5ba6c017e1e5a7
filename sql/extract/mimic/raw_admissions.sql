SELECT
    *,
    CASE
        WHEN person_id IS NULL OR admission_id IS NULL THEN 'no person or admission id'
        WHEN count(DISTINCT (person_id, admit_time, discharge_time)) OVER admission > 1
            THEN 'conflicting rows for one admission'
        WHEN row_number() OVER (admission ORDER BY death_time, emergency_out_time) > 1 THEN 'repeat of another row'
        WHEN admit_time IS NULL OR discharge_time IS NULL THEN 'no time of admission or discharge'
        WHEN person_id NOT IN (SELECT person_id FROM patients WHERE person_id IS NOT NULL) THEN 'unknown person'
    END AS drop_reason
FROM admissions
WINDOW admission AS (PARTITION BY admission_id)
