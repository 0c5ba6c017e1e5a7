SELECT
    model,
    seed,
    outcomes,
    n_cases AS cases,
    ratio AS "expected / observed",
    ratio_ci_low AS "95% from",
    ratio_ci_high AS "to"
FROM {table}
ORDER BY ALL
