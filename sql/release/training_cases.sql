-- The cases that a rate is fitted to. A history from before entry, or from the wash-out, is not among them.
SELECT token AS code, count(*) AS n_fitted
FROM {sequences}
JOIN {follow_up} USING (person_id)
WHERE split = 'train' AND age_days > entry_age_days AND (register_of(token) = 'death' OR age_days > washout_end_age_days)
GROUP BY ALL
