-- Models know different diseases, and a mean over other diseases could not be compared.
WITH shared AS (
    FROM auc
    WHERE NOT is_named(code)
    QUALIFY count(*) OVER (PARTITION BY code, sex, gap_months) = (SELECT count(DISTINCT (model, seed)) FROM auc)
),

placed AS (
    SELECT model, seed, sex, gap_months, auc, ci_low, ci_high, control_error, min_cases, unnest([chapter, 'All']) AS chapter
    FROM shared
    JOIN chapters USING (code)
    JOIN (VALUES (1), (25), (100)) AS floors (min_cases) ON n_cases >= min_cases
)

SELECT
    model,
    seed,
    chapter,
    sex,
    gap_months,
    min_cases,
    count(*) AS n_diseases,
    avg(auc ORDER BY auc) AS mean_auc,
    greatest(mean_auc - mean_auc_margin(auc, ci_low, ci_high, control_error), 0) AS ci_low,
    least(mean_auc + mean_auc_margin(auc, ci_low, ci_high, control_error), 1) AS ci_high,
    quantile_cont(auc, 0.025) AS auc_q025,
    quantile_cont(auc, 0.25) AS auc_q25,
    quantile_cont(auc, 0.5) AS median_auc,
    quantile_cont(auc, 0.75) AS auc_q75,
    quantile_cont(auc, 0.975) AS auc_q975
FROM placed
GROUP BY ALL
ORDER BY ALL
