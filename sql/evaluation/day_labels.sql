-- The labels of one horizon, with -1 for a prevalent outcome.
SELECT place, outcome, coalesce(onset_day, -1) AS onset_day
FROM labels
JOIN window_people USING (person_id, horizon_years)
