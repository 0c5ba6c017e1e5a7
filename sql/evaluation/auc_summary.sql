SELECT
    model,
    seed,
    gap_months AS "gap, months",
    min_cases AS "with cases from",
    count(*) AS diseases,
    avg(auc) AS "mean AUC",
    mean_auc_margin(auc, ci_low, ci_high, control_error) AS "95% margin"
FROM {table}
JOIN (VALUES (1), (100)) AS floors (min_cases) ON n_cases >= min_cases
WHERE sex = 'both' AND NOT is_named(code)
GROUP BY model, seed, gap_months, min_cases
ORDER BY gap_months, min_cases, model, seed
