-- A stay that is flagged as fatal and has no time of death ended in it.
SELECT
    * REPLACE (coalesce(death_time, CASE WHEN died = 1 THEN discharge_time END) AS death_time),
    CASE
        WHEN person_id IS NULL OR admission_id IS NULL THEN 'no person or admission id'
        WHEN count(DISTINCT (person_id, admit_time, discharge_time)) OVER admission > 1
            THEN 'conflicting rows for one admission'
        WHEN row_number() OVER (admission ORDER BY death_time, emergency_out_time, emergency_in_time) > 1 THEN 'repeat of another row'
        WHEN admit_time IS NULL OR discharge_time IS NULL THEN 'no time of admission or discharge'
        WHEN person_id NOT IN (SELECT person_id FROM patients WHERE person_id IS NOT NULL) THEN 'unknown person'
    END AS drop_reason
FROM admissions
WINDOW admission AS (PARTITION BY admission_id)
