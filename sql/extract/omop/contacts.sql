-- A person's records within each 365 days as one contact, so that any longer wait lies between two.
-- A period's first day counts as a record, and what lies outside all periods does not.
SELECT person_id, min(date) AS first_date, max(least(last_date, exit_date)) AS last_date
FROM (
    SELECT person_id, date, date AS last_date FROM facts WHERE origin <> 'death'
    UNION ALL
    SELECT person_id, date, greatest(date, CASE WHEN year(end_date) < 9999 THEN end_date END) FROM visit_file
    UNION ALL
    SELECT person_id, records_start_date, records_start_date FROM period_file
)
LEFT JOIN (SELECT person_id, records_start_date, exit_date FROM periods) USING (person_id)
WHERE date BETWEEN coalesce(records_start_date, date) AND coalesce(exit_date, date)
    AND (records_start_date IS NOT NULL OR NOT EXISTS (FROM periods))
GROUP BY person_id, (date - DATE '0001-01-01') // 365
