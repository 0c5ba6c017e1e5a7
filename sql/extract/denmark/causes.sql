-- Every cause on a certificate, dated by the person's death. The underlying cause is mostly listed twice.
SELECT
    person_id,
    code,
    'death' AS source,
    coalesce(deaths.date, listed.date) AS date,
    is_main,
    CASE
        WHEN row_number() OVER (PARTITION BY person_id, code ORDER BY is_main DESC) > 1 THEN 'repeat of a cause of death'
        WHEN deaths.date IS NULL THEN 'cause of a death that was dropped'
    END AS drop_reason
FROM (
    SELECT person_id, date, unnest(codes_of(cell)) AS code, coalesce(cell = cause_0, false) AS is_main
    FROM (SELECT person_id, date, cause_0, unnest([*COLUMNS('^cause_')]) AS cell FROM certificates)
    WHERE cell IS NOT NULL
) AS listed
LEFT JOIN deaths USING (person_id)
WHERE code IS NOT NULL
