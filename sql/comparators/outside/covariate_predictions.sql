-- One score serves every horizon.
SELECT person_id, horizon_years, outcome, score, CASE WHEN score IS NULL THEN 'not assessed by the cut-off' END AS why_missing
FROM windows
CROSS JOIN (SELECT DISTINCT outcome FROM scores)
LEFT JOIN scores USING (person_id, outcome)
