-- A clinical score has a horizon of its own, so it is the same in every window.
SELECT person_id, horizon_years, getvariable('outcome') AS outcome, score, why_missing
FROM windows
JOIN scored USING (person_id)
