SELECT
    person_id,
    record_events.* REPLACE (greatest(known_date, discharge_date) AS known_date),
    CASE WHEN has_died AND death_date IS NULL THEN 'person not in the cohort' END AS drop_reason
FROM record_events
LEFT JOIN subjects USING (subject_id)
LEFT JOIN stays ON patient = record_events.subject_id AND date BETWEEN admission_date AND discharge_date
