SELECT DISTINCT person_id, prediction_date AS day
FROM windows
LEFT JOIN (SELECT person_id, day AS recruited_on FROM recruits) USING (person_id)
WHERE recruited_on <= prediction_date OR NOT getvariable('needs_recruitment')
