-- Everybody in the test, for each outcome of which the file has a usable row.
WITH used AS (FROM judged WHERE drop_reason IS NULL),

scores AS (
    SELECT person_id, horizon_years, outcome, score FROM used WHERE NOT is_for_every_horizon

    UNION ALL
    SELECT person_id, windows.horizon_years, outcome, score
    FROM used
    JOIN windows USING (person_id)
    WHERE is_for_every_horizon
)

SELECT person_id, horizon_years, outcome, score, CASE WHEN score IS NULL THEN 'no prediction given' END AS why_missing
FROM windows
CROSS JOIN (SELECT DISTINCT outcome FROM used)
LEFT JOIN scores USING (person_id, horizon_years, outcome)
