SELECT person_id, assessment_date AS day
FROM covariates
SEMI JOIN follow_up USING (person_id)
WHERE assessment_date <= getvariable('cutoff')
