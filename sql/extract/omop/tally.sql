-- The rows of the clinical tables by what becomes of them. Most observations are neither a diagnosis nor a number.
SELECT fate, sum(count)::BIGINT
FROM (
    SELECT
        CASE
            WHEN is_further THEN 'further ingredient'
            WHEN kind = 'diagnosis' THEN 'diagnosis'
            WHEN code IS NULL THEN 'no concept and no source value'
            ELSE 'record'
        END AS fate,
        if(origin = 'observation' AND kind = 'measurement', n_values, n) AS count
    FROM meanings

    UNION ALL
    SELECT 'an observation that is no diagnosis and has no number', n - n_values
    FROM meanings
    WHERE origin = 'observation' AND kind = 'measurement'
)
WHERE count > 0
GROUP BY fate
