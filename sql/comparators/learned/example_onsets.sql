-- The first date of each outcome, as known at the cut-off. `sequences` would not do: an outcome may have full codes.
WITH named_codes AS (
    SELECT DISTINCT name AS outcome, code
    FROM (SELECT DISTINCT code FROM diagnoses)
    JOIN example_ranges ON in_code_range(code, low, high)
)

SELECT person_id, outcome, min(date) AS onset_date
FROM diagnoses
JOIN named_codes USING (code)
WHERE greatest(date, known_date) <= getvariable('cutoff')
GROUP BY ALL

UNION ALL
SELECT person_id, 'death', death_date
FROM people
WHERE death_date <= least(exit_date, getvariable('cutoff'))
