-- Single codes only: named outcomes would count their cases twice.
SELECT
    model,
    seed,
    population,
    horizon_years AS "horizon, years",
    sum(n_cases) AS cases,
    sum(expected_cases) / nullif(sum(n_cases), 0) AS "expected / observed",
    count(weighted_auc) FILTER (n_cases >= 25) AS "diseases with 25 cases or more",
    avg(weighted_auc) FILTER (n_cases >= 25) AS "their mean AUC"
FROM {table}
WHERE is_disease(outcome)
GROUP BY model, seed, population, horizon_years
ORDER BY horizon_years, population, model, seed
