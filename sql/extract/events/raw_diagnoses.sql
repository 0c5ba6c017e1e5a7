-- A diagnosis that is dated only to its month or year lies within the person's life, and is known when that has ended.
WITH lives AS (
    SELECT person_id, min(birth_date) AS born, max(least(exit_date, death_date)) AS ended
    FROM raw_people
    SEMI JOIN (FROM events_file WHERE date_period IS NOT NULL) USING (person_id)
    GROUP BY person_id
)

SELECT
    person_id,
    CASE WHEN version_of(system) = 9 THEN 'ICD9:' || code ELSE code END AS code,
    coalesce(lower(source), 'events') AS source,
    CASE
        WHEN date_period IS NULL THEN events.date
        ELSE least(greatest(least(greatest(events.date, born), ended, known_date), date_period.first), date_period.last)
    END AS date,
    coalesce(known_date, date_period.last) AS known_date,
    CASE
        WHEN lower(kind) IN ('drug', 'procedure', 'measurement') THEN 'not a diagnosis'
        WHEN level_key(refuted) IN ('1', 'true', 't', 'yes', 'y', 'ja') OR lower(refuted) SIMILAR TO getvariable('doubted')
            THEN 'refuted, suspected or deleted'
        WHEN system IS NOT NULL AND version_of(system) IS NULL THEN 'another coding system'
        WHEN system IS NULL AND len(getvariable('icd9_with_letters')) > 0
            AND list_contains(getvariable('icd9_with_letters')::VARCHAR[], tidy_code(code))
            THEN 'a code that may be ICD-9 or ICD-10'
    END AS drop_reason
FROM events_file AS events
LEFT JOIN lives USING (person_id)
