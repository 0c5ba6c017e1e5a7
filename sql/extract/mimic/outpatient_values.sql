-- A blood pressure of 120/70 gives two rows. Weight and height are in pounds and inches, whether or not the name says so.
WITH named AS (
    SELECT person_id, date, text, regexp_replace(lower(tidy_name(code)), ' \((lbs|inches|kg/m2)\)$', '') AS name FROM omr
)

SELECT
    person_id,
    date,
    name AS code,
    -- 1,200 may be 1200 or 1.2.
    CASE WHEN text[-4] <> ',' THEN try_cast(replace(text, ',', '.') AS DOUBLE) END AS value,
    CASE name WHEN 'weight' THEN 'lb' WHEN 'height' THEN 'in' WHEN 'bmi' THEN 'kg/m2' END AS unit
FROM named
WHERE (name ^@ 'blood pressure') IS NOT true

UNION ALL
SELECT person_id, date, side || ' ' || name, try_cast(split_part(text, '/', place) AS DOUBLE), 'mmHg'
FROM named, (VALUES ('systolic', 1), ('diastolic', 2)) AS sides(side, place)
WHERE name ^@ 'blood pressure'
