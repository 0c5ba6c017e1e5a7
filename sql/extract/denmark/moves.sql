-- I is a move into Denmark and U one out of it, from every table that tells of any.
WITH stays AS (FROM stays_abroad WHERE correction IS NULL),

-- Periods that touch are one, and one that ends in the future is open.
periods AS (
    SELECT
        person_id,
        in_date,
        out_date,
        in_date <= max(coalesce(out_date, in_date)) OVER earlier + 1 AS continues,
        out_date > current_date OR lead(in_date) OVER in_order <= greatest(out_date, max(out_date) OVER earlier) + 1 AS goes_on,
        max(out_date) OVER earlier AS earlier_end
    FROM residence_periods
    WINDOW
        in_order AS (PARTITION BY person_id ORDER BY in_date, out_date),
        earlier AS (in_order ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
)

SELECT person_id, date, coalesce(upper(direction), (getvariable('file_directions')::VARCHAR[])[file + 1]) AS direction
FROM vnds

-- CPR's statuses 70 (disappeared) and 80 (emigrated), and 05 and 07 (in Greenland, which the registers do not cover).
UNION ALL
SELECT person_id, status_date, 'U'
FROM person_rows
WHERE status IN ('70', '80') OR status IN ('05', '07') AND status_date IS NOT NULL

UNION ALL
SELECT person_id, out_date, 'U' FROM stays WHERE out_date IS NOT NULL
UNION ALL
SELECT person_id, in_date, 'I' FROM stays WHERE in_date <= current_date

UNION ALL
SELECT person_id, in_date, 'I'
FROM periods
LEFT JOIN (SELECT person_id, min(birth_date) AS birth_date FROM person_rows GROUP BY person_id) USING (person_id)
WHERE continues IS NOT true AND in_date > coalesce(birth_date, DATE '1800-01-01')
UNION ALL
SELECT person_id, greatest(out_date, earlier_end), 'U' FROM periods WHERE out_date IS NOT NULL AND goes_on IS NOT true
