SELECT
    model,
    seed,
    CASE WHEN code = 'death' THEN 'death' ELSE 'diseases' END AS outcomes,
    sum(n_cases) AS cases,
    sum(expected_cases) / nullif(sum(n_cases), 0) AS "expected / observed"
FROM {table}
WHERE expected_cases IS NOT NULL
GROUP BY ALL
ORDER BY ALL
