-- No table says when a provider's records were extracted. A few are dated later by mistake.
-- `counts` names a table with the number `n` of records for each provider and date.
CREATE MACRO ends_of_providers(counts) AS TABLE
SELECT provider, min(date) AS end_day
FROM (
    FROM query_table(counts)
    QUALIFY sum(n) OVER (PARTITION BY provider ORDER BY date) >= 0.999 * sum(n) OVER (PARTITION BY provider)
)
GROUP BY provider
