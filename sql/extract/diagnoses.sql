-- Diagnoses from before the start of a person's records are history, and are kept.
-- A source whose view has null for every invalid code sets codes_are_valid, which spares a test of each row.
-- A record from just after a death, or from the week after a person left, is dated on that day and known from its own.
-- The end of the data gets no such days, for then every later record would count. Nor does an exit that many share.
WITH shared_exits AS (
    SELECT exit_date
    FROM people
    WHERE death_date IS DISTINCT FROM exit_date
    GROUP BY exit_date
    HAVING count(*) > greatest(10, (SELECT count(*) FROM people) / 100)
        OR exit_date >= coalesce(getvariable('follow_up_end')::DATE, (SELECT max(exit_date) FROM people))
),

everyone AS (
    SELECT
        person_id,
        birth_date,
        exit_date,
        CASE
            WHEN death_date = exit_date THEN last_record_date(death_date)
            WHEN exit_date IN (FROM shared_exits) THEN exit_date
            ELSE exit_date + 7
        END AS last_date,
        absences,
        true AS is_listed
    FROM (SELECT DISTINCT person_id FROM raw_people)
    LEFT JOIN people USING (person_id)
)

SELECT
    person_id,
    code,
    mapped_from,
    source,
    is_main,
    least(coded.date, exit_date) AS date,
    -- The year 9999 marks a contact that is still open.
    greatest(coded.date, CASE WHEN known_date >= DATE '9999-01-01' THEN exit_date ELSE known_date END) AS known_date,
    CASE
        WHEN drop_reason IS NOT NULL THEN drop_reason
        WHEN person_id IS NULL THEN 'no person id'
        WHEN is_listed IS NULL THEN 'unknown person'
        WHEN birth_date IS NULL THEN 'person not in the cohort'
        WHEN code IS NULL OR (getvariable('codes_are_valid') IS NULL AND NOT is_code(code)) THEN 'invalid code'
        WHEN date IS NULL THEN 'no date'
        WHEN date < birth_date THEN 'date before birth'
        WHEN date > last_date AND date > getvariable('today') AND exit_date <= getvariable('today')
            THEN 'date in the future'
        WHEN date > last_date THEN 'after death or the end of follow-up'
        WHEN is_abroad(absences, date) THEN 'during a stay abroad'
    END AS drop_reason
FROM mapped_diagnoses AS coded
LEFT JOIN everyone USING (person_id)
