-- Summed in a fixed order, so that the same table gives the same digits.
SELECT
    model,
    seed,
    bin_low_per_year,
    sum(n_cases)::BIGINT AS n_cases,
    sum(person_years ORDER BY code, sex, band_start_years) AS person_years,
    sum(expected_cases ORDER BY code, sex, band_start_years) AS expected_cases
FROM {calibration_bands}
WHERE is_disease(code)
GROUP BY ALL
ORDER BY ALL
