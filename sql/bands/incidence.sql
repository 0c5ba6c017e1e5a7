SELECT *, n_cases / person_years AS observed_rate_per_year, expected_cases / person_years AS modelled_rate_per_year
FROM by_age
ORDER BY model, seed, code, sex, age_years
