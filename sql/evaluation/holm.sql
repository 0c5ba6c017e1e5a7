-- Holm's correction. A family is all of one model's tests in one population: every horizon, outcome and other model.
WITH multiplied AS (
    SELECT *, p_value * (count(p_value) OVER family + 1 - rank() OVER (family ORDER BY p_value NULLS LAST)) AS product
    FROM pairs
    WINDOW family AS (PARTITION BY model, seed, population)
)

SELECT * EXCLUDE (product) REPLACE (
    CASE WHEN p_value IS NOT NULL THEN
        least(1, max(product) OVER (PARTITION BY model, seed, population ORDER BY p_value NULLS LAST))
    END AS p_holm
)
FROM multiplied
ORDER BY ALL
