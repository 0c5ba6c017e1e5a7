-- One answer serves every horizon.
SELECT
    person_id,
    horizon_years,
    outcome,
    score,
    CASE WHEN description IS NULL THEN 'not in the sample' ELSE why_missing END AS why_missing
FROM windows
CROSS JOIN (SELECT DISTINCT outcome FROM answers)
LEFT JOIN described USING (person_id)
LEFT JOIN answers USING (description, outcome)
