-- Every cause on a certificate, dated by the person's death. The underlying cause is mostly listed twice.
SELECT
    person_id,
    code,
    'death' AS source,
    coalesce(deaths.date, listed.date) AS date,
    CASE
        WHEN row_number() OVER (PARTITION BY person_id, code) > 1 THEN 'repeat of a cause of death'
        WHEN deaths.date IS NULL THEN 'cause of a death that was dropped'
    END AS drop_reason
FROM (
    SELECT person_id, date, unnest(codes_of(cell)) AS code
    FROM (SELECT person_id, date, unnest([*COLUMNS('^cause_')]) AS cell FROM certificates)
    WHERE cell IS NOT NULL
) AS listed
LEFT JOIN deaths USING (person_id)
WHERE code IS NOT NULL
