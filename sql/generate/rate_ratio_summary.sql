-- Real and generated cases count alike: to choose by one would favour the ratios that chance has moved one way.
SELECT
    start,
    count(*) AS diseases,
    count(*) FILTER (n_cases + n_generated >= 2 * 500) AS "with 500 cases or more",
    median(abs(rate_ratio - 1)) FILTER (n_cases + n_generated >= 2 * 500) AS "their median error"
FROM {table}
GROUP BY start
ORDER BY start
