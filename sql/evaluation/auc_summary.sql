SELECT
    model,
    seed,
    gap_months AS "gap, months",
    count(*) AS diseases,
    avg(auc) AS "mean AUC",
    count(*) FILTER (n_cases >= 100) AS "with 100 cases or more",
    avg(auc) FILTER (n_cases >= 100) AS "their mean AUC"
FROM {table}
WHERE sex = 'both'
GROUP BY model, seed, gap_months
ORDER BY gap_months, model, seed
