SELECT subject_id AS person_id, date AS first_date, last_date
FROM facts
WHERE kind = 'span'
