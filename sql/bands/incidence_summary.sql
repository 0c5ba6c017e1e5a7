SELECT
    model,
    seed,
    outcomes,
    n_cases AS cases,
    expected_over_observed AS "expected / observed",
    ratio_low AS "95% from",
    ratio_high AS "to"
FROM {table}
ORDER BY ALL
