-- Which transfers can decide a patient's centre.
SELECT
    person_id,
    admission_id,
    careunit,
    intime,
    outtime,
    CASE
        WHEN is_withdrawn(person_id) THEN 'withdrawn'
        WHEN admission_id IS NULL THEN 'emergency visit with no admission'
        WHEN careunit IS NULL OR intime IS NULL OR outtime IS NULL THEN 'discharge, or no unit or time'
        WHEN admit_time IS NULL THEN 'unknown person or admission'
    END AS drop_reason
FROM transfers
LEFT JOIN raw_admissions USING (person_id, admission_id)
