-- Sorted by place, so that reading one batch's range skips the rest.
SELECT place, target, onset_day
FROM day_labels
JOIN targets USING (outcome)
ORDER BY place
