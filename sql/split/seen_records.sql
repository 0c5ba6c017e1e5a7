-- A record of the day of the cut-off is known on it.
SELECT
    person_id,
    token_id,
    records.kind = 'measurement' AS is_measured,
    date,
    age_in_days(birth_date, known_date) AS known_age_days,
    value * value_factor + value_offset AS value,
    CASE
        WHEN date > getvariable('cutoff') THEN 'after the cut-off'
        WHEN seen_date IS NULL THEN 'person not yet followed at the cut-off'
        WHEN known_date > seen_date THEN 'not yet known at the cut-off, or at exit'
    END AS drop_reason
FROM (
    SELECT *, 'drug' AS kind FROM drugs
    UNION ALL BY NAME SELECT *, 'procedure' AS kind FROM procedures
    UNION ALL BY NAME SELECT *, 'measurement' AS kind FROM measurements
) AS records
JOIN numbered_codes AS codes
    ON records.kind = codes.kind
    AND records.system = codes.system
    AND records.code = codes.code
    AND records.unit IS NOT DISTINCT FROM codes.unit
LEFT JOIN (SELECT person_id, birth_date, seen_date FROM followed SEMI JOIN splits USING (person_id)) USING (person_id)
