-- The diagnoses of the tested people that were known at the cut-off.
SELECT person_id, code
FROM diagnoses
SEMI JOIN windows USING (person_id)
WHERE known_date <= getvariable('cutoff')
