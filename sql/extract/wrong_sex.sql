-- Of the diagnoses that only one sex can have: those of the other sex, and all.
WITH codes AS MATERIALIZED (SELECT DISTINCT code FROM diagnoses),

judged AS MATERIALIZED (
    SELECT code, name AS only_sex FROM codes JOIN one_sex_ranges ON in_code_range(code, low, high)
)

SELECT count(*) FILTER (sex <> only_sex), count(*)
FROM diagnoses
JOIN judged USING (code)
JOIN people USING (person_id)
