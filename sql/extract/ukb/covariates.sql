FROM raw_covariates
SEMI JOIN people USING (person_id)
