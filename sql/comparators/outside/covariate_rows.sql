-- Each person of `aged` who had been assessed by its date. The order is fixed, and says nothing of the ids.
SELECT person_id, is_case, age_days / 365.25 AS age, (sex = 'male')::DOUBLE AS male, {covariates}
FROM aged
JOIN (SELECT person_id, sex FROM people) USING (person_id)
JOIN covariates USING (person_id)
WHERE assessment_date <= day
ORDER BY md5('covariates:' || getvariable('seed') || ':' || person_id)
