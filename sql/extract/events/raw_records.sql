SELECT
    person_id, kind, system, code, date, known_date,
    CASE WHEN kind = 'measurement' THEN value END AS value,
    CASE WHEN kind = 'measurement' THEN unit END AS unit,
    CASE
        WHEN kind = 'unknown' THEN 'an unknown kind'
        WHEN doubt IS NOT NULL THEN doubt
        WHEN kind = 'measurement' AND value_is_garbled THEN 'a value that cannot be read'
    END AS drop_reason
FROM dated_events
WHERE kind <> 'diagnosis'

UNION ALL
SELECT person_id, 'measurement', NULL, 'bmi', day, day, bmi_number, 'kg/m2', NULL
FROM dated_bmi
