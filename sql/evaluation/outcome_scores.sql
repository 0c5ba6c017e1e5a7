-- One model's prediction for everyone in the window, also where its table lacks the person.
SELECT
    coalesce(score, 'nan') AS score,
    CASE WHEN score IS NULL THEN coalesce(why_missing, 'no prediction') END AS why_missing
FROM window_people
LEFT JOIN (FROM {predictions} WHERE outcome = getvariable('outcome')) USING (person_id, horizon_years)
ORDER BY place
