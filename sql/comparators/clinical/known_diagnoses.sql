-- The diagnoses in ICD-10 that were known on each day on which a person is `asked` about.
SELECT person_id, day, code
FROM (SELECT person_id, known_date, least(code, mapped_from) AS code FROM diagnoses)
JOIN asked USING (person_id)
WHERE known_date <= day AND code < 'a'
-- UK Biobank repeats a hospital's K76.0 as the first occurrence K76, which would stand for all of that category.
QUALIFY length(code) > 3 OR max(length(code)) OVER (PARTITION BY person_id, day, token_of(code)) = 3
