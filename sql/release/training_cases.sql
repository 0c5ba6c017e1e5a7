SELECT token AS code, count(*) AS n_fitted
FROM {sequences}
SEMI JOIN (FROM {follow_up} WHERE split = 'train') USING (person_id)
GROUP BY ALL
