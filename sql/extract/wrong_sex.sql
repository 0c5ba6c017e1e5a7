-- Of the diagnoses that only one sex can have: those of the other sex, and all.
WITH judged AS MATERIALIZED (SELECT person_id, only_sex FROM diagnoses JOIN one_sex_codes USING (code))

SELECT count(*) FILTER (sex <> only_sex), count(*)
FROM judged
JOIN people USING (person_id)
