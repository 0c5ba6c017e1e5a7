-- For each known quantity that has impossible values: those and all values of the code and unit with the most of them.
SELECT quantity, n_impossible, n_values
FROM (
    SELECT
        quantity,
        sum(n) FILTER (drop_reason IS NOT NULL)::BIGINT AS n_impossible,
        sum(n)::BIGINT AS n_values
    FROM record_fates
    WHERE quantity IS NOT NULL AND coalesce(drop_reason = 'an impossible value', true)
    GROUP BY quantity, token, value_factor
)
WHERE n_impossible > 0
QUALIFY row_number() OVER (PARTITION BY quantity ORDER BY n_impossible DESC, n_values) = 1
ORDER BY quantity
