-- The labels of one horizon, with -1 for a prevalent outcome.
SELECT place, outcome, -1 AS onset_day
FROM labels
JOIN window_people USING (person_id, horizon_years)
WHERE label = 'prevalent'

UNION ALL
SELECT place, outcome, onset_day
FROM labels
JOIN window_people USING (person_id, horizon_years)
JOIN onset_days USING (person_id, outcome)
WHERE label = 'case'
