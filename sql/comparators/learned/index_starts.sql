SELECT
    person_id,
    prediction_date + getvariable('gap_days')::INTEGER AS start_date,
    start_date + getvariable('window_days')::INTEGER AS close_date
FROM splits
WHERE longitudinal AND split = 'train'
