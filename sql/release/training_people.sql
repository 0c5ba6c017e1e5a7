SELECT count(*) FILTER (split = 'train' AND NOT tuning) AS n_train, count(*) FILTER (tuning) AS n_tuning
FROM {follow_up}
