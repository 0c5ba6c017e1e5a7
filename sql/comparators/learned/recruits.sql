-- Everyone whose answers were known at the cut-off, numbered in order of id.
SELECT
    (row_number() OVER (ORDER BY person_id) - 1)::INTEGER AS recruit,
    covariates.*,
    follow_up.sex = 'male' AS is_male,
    split = 'train' AS is_train,
    age_in_days(people.birth_date, assessment_date) AS recruited_age_days
FROM covariates
JOIN follow_up USING (person_id)
JOIN people USING (person_id)
WHERE assessment_date <= getvariable('cutoff')
