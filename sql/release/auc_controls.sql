-- A person can be a control in several bands, so only the fullest band of each sex is sure to count different people.
WITH by_sex AS (SELECT model, seed, code, sex, gap_months, max(n_controls) AS n FROM {auc_bands} GROUP BY ALL)

SELECT model, seed, code, coalesce(sex, 'both') AS sex, gap_months, sum(n)::BIGINT AS n_controls
FROM by_sex
GROUP BY model, seed, code, gap_months, ROLLUP (sex)
