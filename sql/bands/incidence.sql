SELECT *, n_cases / person_years AS observed_rate_per_year, modelled_rate_per_year * person_years AS expected_cases
FROM by_age
ORDER BY model, seed, code, sex, age_years
