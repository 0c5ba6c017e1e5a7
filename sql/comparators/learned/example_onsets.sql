-- The first date of each outcome, as known at the cut-off. `sequences` would not do: an outcome may have full codes.
WITH named_codes AS (
    SELECT DISTINCT outcomes.name AS outcome, code, sexes.name AS only_sex
    FROM (SELECT DISTINCT code FROM diagnoses)
    JOIN example_ranges AS outcomes ON in_code_range(code, outcomes.low, outcomes.high)
    LEFT JOIN one_sex_ranges AS sexes ON in_code_range(code, sexes.low, sexes.high)
)

SELECT person_id, outcome, min(date) AS onset_date
FROM diagnoses
JOIN named_codes USING (code)
JOIN (SELECT person_id, sex FROM follow_up) USING (person_id)
WHERE greatest(date, known_date) <= getvariable('cutoff') AND sex = coalesce(only_sex, sex)
GROUP BY ALL

UNION ALL
SELECT person_id, 'death', death_date
FROM people
WHERE death_date <= least(exit_date, getvariable('cutoff'))
