SELECT
    CASE
        WHEN person_id IS NULL THEN 'no person id'
        WHEN person_id NOT IN (SELECT person_id FROM person_file WHERE person_id IS NOT NULL) THEN 'unknown person'
        WHEN {fault} THEN 'no start, or an end before it'
    END AS drop_reason
FROM {file}
