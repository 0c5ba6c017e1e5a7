SELECT * EXCLUDE (is_early) REPLACE (
    CASE
        WHEN drop_reason IS NOT NULL THEN drop_reason
        WHEN is_early THEN 'person died or left before the registers start'
        WHEN NOT is_early THEN 'person not a resident, by CPR'
    END AS drop_reason
)
FROM all_rows
LEFT JOIN gone_early USING (person_id)
