-- A record from before the start of a person's records, or from an absence, is history, and is kept.
-- Laboratories write 999, -99 and longer runs of nines for no result. Losing the rare true 999 does no harm.
WITH everyone AS (
    SELECT person_id, birth_date, exit_date, true AS is_listed
    FROM (SELECT DISTINCT person_id FROM raw_people)
    LEFT JOIN people USING (person_id)
)

SELECT
    person_id,
    raw.kind,
    code_id,
    given.system,
    given.code,
    date,
    -- The year 9999 marks a contact that is still open.
    greatest(date, CASE WHEN known_date >= DATE '9999-01-01' THEN exit_date ELSE known_date END) AS known_date,
    value,
    given.unit,
    CASE
        WHEN person_id IS NULL THEN 'no person id'
        WHEN is_listed IS NULL THEN 'unknown person'
        WHEN birth_date IS NULL THEN 'person not in the cohort'
        WHEN given.code IS NULL THEN 'no code'
        WHEN date IS NULL THEN 'no date'
        WHEN date < birth_date THEN 'date before birth'
        WHEN date > exit_date AND date > getvariable('today') AND exit_date <= getvariable('today')
            THEN 'date in the future'
        WHEN date > exit_date THEN 'after death or the end of follow-up'
        WHEN raw.kind <> 'measurement' THEN NULL
        WHEN value IS NULL OR isnan(value) THEN 'a result that is no number'
        WHEN value = -99 OR abs(value) >= 999 AND abs(value) IN (
            999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 99999.9, 999999, 9999999, 99999999, 999999999
        ) OR value < low AND value IN (0, -1, -9) THEN 'a mark for a missing value'
        WHEN value NOT BETWEEN low AND high THEN 'an impossible value'
    END AS drop_reason
FROM raw_records AS raw
JOIN given_records AS given
    ON raw.kind = given.kind
    AND raw.system IS NOT DISTINCT FROM raw_system
    AND raw.code IS NOT DISTINCT FROM raw_code
    AND raw.unit IS NOT DISTINCT FROM raw_unit
LEFT JOIN everyone USING (person_id)
