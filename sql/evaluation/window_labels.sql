-- Sorted by place, so that reading one batch's range skips the rest.
SELECT place, target, label = 'case' AS is_case
FROM labels
JOIN window_people USING (person_id, horizon_years)
JOIN targets USING (outcome)
ORDER BY place
