SELECT
    person_id,
    CASE WHEN version_of(system) = 9 THEN 'ICD9:' || code ELSE code END AS code,
    coalesce(lower(source), 'events') AS source,
    date,
    known_date,
    CASE
        WHEN doubt IS NOT NULL THEN doubt
        WHEN system IS NOT NULL AND version_of(system) IS NULL THEN 'another coding system'
        WHEN system IS NULL AND len(getvariable('icd9_with_letters')) > 0
            AND list_contains(getvariable('icd9_with_letters')::VARCHAR[], tidy_code(code))
            THEN 'a code that may be ICD-9 or ICD-10'
    END AS drop_reason
FROM dated_events
WHERE kind = 'diagnosis'
