WITH all_rows AS (
    SELECT
        person_id,
        code,
        source,
        date,
        known_date,
        coalesce(drop_reason, CASE WHEN is_in_lpr_a THEN 'in LPR3_F and in LPR_A' END) AS drop_reason
    FROM hospital_rows
    LEFT JOIN in_lpr_a USING (person_id, code, date, generation)
    UNION ALL
    SELECT person_id, code, source, date, date, drop_reason
    FROM causes
)

SELECT * REPLACE (
    CASE
        WHEN drop_reason IS NOT NULL THEN drop_reason
        WHEN person_id IN (FROM gone_early) THEN 'person died or left before the registers start'
    END AS drop_reason
)
FROM all_rows
