SELECT
    person_id,
    record_events.*,
    CASE WHEN has_died AND death_date IS NULL THEN 'person not in the cohort' END AS drop_reason
FROM record_events
LEFT JOIN subjects USING (subject_id)
