-- The codes of one shard that are no diagnosis and no fact about a person, each with its parent if it has just one.
SELECT code, CASE WHEN min(parent) = max(parent) THEN min(parent) END AS parent
FROM shard_codes
ANTI JOIN meanings USING (code)
LEFT JOIN parents USING (code)
WHERE code IS NOT NULL
GROUP BY code
