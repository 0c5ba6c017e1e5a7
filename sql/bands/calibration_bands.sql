SELECT
    *,
    n_cases / nullif(person_years, 0) AS observed_rate_per_year,
    expected_cases / nullif(person_years, 0) AS modelled_rate_per_year
FROM by_bin
ORDER BY model, seed, code, sex, band_start_years, bin_low_per_year
