-- Diagnoses from before the start of a person's records are history, and are kept.
-- A source whose view has null for every invalid code sets codes_are_valid, which spares a test of each row.
WITH everyone AS (
    SELECT person_id, birth_date, exit_date, absences, true AS is_listed
    FROM (SELECT DISTINCT person_id FROM raw_people)
    LEFT JOIN people USING (person_id)
)

SELECT
    person_id,
    code,
    source,
    date,
    -- The year 9999 marks a contact that is still open.
    greatest(date, CASE WHEN known_date >= DATE '9999-01-01' THEN exit_date ELSE known_date END) AS known_date,
    CASE
        WHEN drop_reason IS NOT NULL THEN drop_reason
        WHEN person_id IS NULL THEN 'no person id'
        WHEN is_listed IS NULL THEN 'unknown person'
        WHEN birth_date IS NULL THEN 'person not in the cohort'
        WHEN code IS NULL OR (getvariable('codes_are_valid') IS NULL AND NOT is_icd10(code)) THEN 'invalid code'
        WHEN date IS NULL THEN 'no date'
        WHEN date < birth_date THEN 'date before birth'
        WHEN date > exit_date AND date > getvariable('today') AND exit_date <= getvariable('today')
            THEN 'date in the future'
        WHEN date > exit_date THEN 'after death or the end of follow-up'
        WHEN is_abroad(absences, date) THEN 'during a stay abroad'
    END AS drop_reason
FROM coded_diagnoses
LEFT JOIN everyone USING (person_id)
