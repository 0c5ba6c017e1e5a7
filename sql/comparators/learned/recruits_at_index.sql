SELECT person_id, prediction_date AS day
FROM splits
WHERE longitudinal
