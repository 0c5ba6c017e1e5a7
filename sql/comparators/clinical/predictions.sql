-- A clinical score has a horizon of its own, so it is the same in every window.
SELECT horizon_years, getvariable('outcome') AS outcome, scored.*
FROM windows
JOIN scored USING (person_id)
