SELECT * REPLACE (
    CASE
        WHEN drop_reason IS NOT NULL THEN drop_reason
        WHEN person_id IN (FROM gone_early) THEN 'person died or left before the registers start'
    END AS drop_reason
)
FROM all_rows
