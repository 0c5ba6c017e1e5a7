-- The people who are `asked` about, numbered in order of id.
SELECT
    (getvariable('first_number') + row_number() OVER (ORDER BY person_id) - 1)::INTEGER AS recruit,
    known_covariates.*,
    follow_up.sex = 'male' AS is_male,
    split = 'train' AS is_train,
    age_in_days(people.birth_date, day) AS age_days
FROM known_covariates
JOIN follow_up USING (person_id)
JOIN people USING (person_id)
