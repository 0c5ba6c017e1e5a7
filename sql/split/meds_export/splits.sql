SELECT subject_id, CASE WHEN split = 'validation' THEN 'held_out' WHEN tuning THEN 'tuning' ELSE 'train' END AS split
FROM all_splits
JOIN subjects USING (person_id)
ORDER BY subject_id
