SELECT count(DISTINCT person_id) FILTER (cutoff_age_days + gap_days < washout_end_age_days), count(DISTINCT person_id)
FROM windows
JOIN follow_up USING (person_id)
