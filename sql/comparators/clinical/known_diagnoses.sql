-- The diagnoses of the tested people that were known at the cut-off.
SELECT person_id, code
FROM diagnoses
SEMI JOIN windows USING (person_id)
WHERE known_date <= getvariable('cutoff')
-- UK Biobank repeats a hospital's K76.0 as the first occurrence K76, which would stand for all of that category.
QUALIFY length(code) > 3 OR max(length(code)) OVER (PARTITION BY person_id, left(code, 3)) = 3
