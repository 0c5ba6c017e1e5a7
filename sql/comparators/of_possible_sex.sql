-- The variable only_sex has each outcome's sex, or '' where both can have it.
SELECT scores.*
FROM scores_of_both_sexes AS scores
JOIN windows USING (person_id, horizon_years)
ANTI JOIN (SELECT unnest(getvariable('only_sex'), recursive := true)) AS limited
    ON limited.outcome = scores.outcome AND limited.sex = if(windows.sex = 'male', 'female', 'male')
