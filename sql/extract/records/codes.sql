SELECT
    kind, system, code, unit, token, value_factor, value_offset,
    coalesce(sum(n) FILTER (drop_reason IS NULL), 0)::BIGINT AS n_rows,
    coalesce(sum(n) FILTER (drop_reason IS NOT NULL), 0)::BIGINT AS n_impossible
FROM record_fates
WHERE drop_reason IS NULL OR drop_reason IN ('an impossible value', 'a mark for a missing value')
GROUP BY ALL
