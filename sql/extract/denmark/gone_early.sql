-- People whose diagnoses are expected to have no person. The patient register is older than the first BEF.
SELECT person_id, bool_and(is_early) AS is_early
FROM (
    SELECT person_id, drop_reason ^@ 'died or left' AS is_early FROM lives WHERE drop_reason IS NOT NULL
    UNION ALL
    SELECT person_id, true FROM death_rows WHERE drop_reason = 'before the registers start'
    UNION ALL
    SELECT person_id, true FROM move_rows WHERE drop_reason = 'before the registers start' AND direction = 'U'
)
GROUP BY person_id
