SELECT person_id, date, visit, meanings.*
FROM facts
JOIN (FROM meanings WHERE kind = 'diagnosis') AS meanings USING (coding)
WHERE facts.origin IN ({origins})
