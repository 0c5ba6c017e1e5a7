-- The people of Table 1, and the age at which each is described.
SELECT
    person_id,
    split,
    people.sex,
    coalesce(age_in_days(people.birth_date, prediction_date), exit_age_days) AS day,
    exit_date - prediction_date AS follow_up_days
FROM people
JOIN (SELECT person_id, split, prediction_date FROM splits) USING (person_id)
JOIN (SELECT person_id, exit_age_days FROM follow_up) USING (person_id)
WHERE prediction_date IS NOT NULL OR NOT getvariable('is_tested')
