-- The measurement `unlinked`: 1 at entry for those whose GP's records are not in the extract, and 0 from the day on
-- which they join a practice whose records are. Someone with no registration is linked from their first record.
WITH registered AS (
    SELECT person_id, min(first_day) FILTER (last_day >= entry_date) AS linked_date
    FROM gp_periods
    JOIN participants USING (person_id)
    GROUP BY person_id
),

recorded AS (
    SELECT person_id, min(real_day(date)) AS linked_date
    FROM (SELECT person_id, date FROM gp_clinical UNION ALL SELECT person_id, date FROM gp_scripts)
    GROUP BY person_id
),

unlinked AS (
    SELECT person_id, entry_date, linked_date
    FROM participants
    LEFT JOIN (FROM registered UNION ALL FROM recorded ANTI JOIN registered USING (person_id)) USING (person_id)
    WHERE drop_reason IS NULL AND (linked_date <= entry_date) IS NOT true
)

SELECT *, 'measurement' AS kind, 'local' AS system, 'unlinked' AS code, NULL::VARCHAR AS drop_reason
FROM (
    SELECT person_id, entry_date AS date, 1::DOUBLE AS value FROM unlinked
    UNION ALL
    SELECT person_id, linked_date, 0 FROM unlinked WHERE linked_date IS NOT NULL
)
