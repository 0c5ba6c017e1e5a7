WITH records AS (
    SELECT
        person_id, kind, system, code, date, if(kind = 'measurement', value, NULL) AS value, unit,
        CASE
            WHEN kind = 'diagnosis' THEN 'a diagnosis in the GP records'
            WHEN kind IS NULL THEN 'a GP record that is no value, operation or diagnosis'
        END AS fault
    FROM gp_events

    UNION ALL
    SELECT person_id, kind, system, '246A.', date, diastolic, NULL, NULL FROM gp_events WHERE diastolic IS NOT NULL

    UNION ALL
    SELECT
        person_id,
        'drug',
        CASE WHEN bnf IS NOT NULL THEN 'bnf' WHEN read2 IS NOT NULL THEN 'read2' ELSE 'dmd' END,
        coalesce(bnf, read_code(read2), dmd) AS drug_code,
        date,
        NULL,
        NULL,
        CASE WHEN drug_code IS NULL THEN 'a prescription with no code' END
    FROM gp_scripts
)

SELECT
    records.* EXCLUDE (fault),
    first_day AS known_date,
    CASE
        WHEN fault IS NOT NULL THEN fault
        -- GPs put the date of birth where they know no other, which for a value or a drug would be far too early.
        WHEN real_day(date) IS NULL THEN 'a GP record with no date, or a placeholder'
        WHEN last_day = 'infinity' THEN 'after the last registration with a GP'
    END AS drop_reason
FROM records
LEFT JOIN gp_periods ON gp_periods.person_id = records.person_id AND date > previous_day AND date <= last_day
