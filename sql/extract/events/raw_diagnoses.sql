SELECT
    person_id,
    CASE
        WHEN system IS NULL OR version_of(system) = 10 THEN code
        WHEN version_of(system) = 9 THEN 'ICD9:' || code
        ELSE other_code(system, code)
    END AS code,
    coalesce(lower(source), 'events') AS source,
    date,
    known_date,
    is_main = 'yes' AS is_main,
    CASE
        WHEN doubt IS NOT NULL THEN doubt
        WHEN system IS NOT NULL AND version_of(system) IS NULL AND system_name(system) IS NULL
            THEN 'a coding system with no name'
        WHEN system IS NULL AND len(getvariable('icd9_with_letters')) > 0
            AND list_contains(getvariable('icd9_with_letters')::VARCHAR[], tidy_code(code))
            THEN 'a code that may be ICD-9 or ICD-10'
    END AS drop_reason
FROM dated_events
WHERE kind = 'diagnosis'
