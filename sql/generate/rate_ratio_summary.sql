SELECT
    start,
    count(*) AS diseases,
    count(*) FILTER (n_cases >= 500) AS "with 500 cases or more",
    median(abs(rate_ratio - 1)) FILTER (n_cases >= 500) AS "their median error"
FROM {table}
GROUP BY start
ORDER BY start
