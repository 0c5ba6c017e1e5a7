-- The date of death is DOD's, else CPR's (status 90), else a certificate's; the earliest if that table has several.
WITH reports AS (
    SELECT person_id, date, 1 AS rank FROM dod
    UNION ALL
    SELECT person_id, status_date, 2 FROM person_rows WHERE status = '90'
    UNION ALL
    SELECT person_id, coalesce(date, status_date), 3 FROM certificates
)

SELECT
    person_id,
    date,
    CASE
        WHEN person_id IS NULL THEN 'no id on the death'
        WHEN row_number() OVER best > 1 THEN CASE
            WHEN rank < 3 AND rank = first(rank) OVER best AND date <> first(date) OVER best
                THEN 'conflicting dates of death'
            ELSE 'repeat of a death'
        END
        WHEN date IS NULL THEN 'no date of death'
        WHEN person_id IN (SELECT person_id FROM persons) THEN NULL
        WHEN date <= greatest(getvariable('records_start'), getvariable('first_snapshot')::DATE)
            THEN 'before the registers start'
        ELSE 'unknown person'
    END AS drop_reason
FROM reports
WINDOW best AS (PARTITION BY person_id ORDER BY date IS NULL, rank, date)
