-- The withdrawn ids whose letters and marks are like no id of the extract, and those of them that have somebody's digits.
WITH ids AS MATERIALIZED (
    SELECT
        is_listed,
        regexp_matches(id, '\pL') AS has_letters,
        regexp_replace(id, '[\pL\d]', '', 'g') AS marks,
        ltrim(regexp_replace(id, '\D', '', 'g'), '0') AS digits
    FROM (SELECT id, true AS is_listed FROM listed_ids UNION ALL SELECT person_id, false FROM raw_people)
    WHERE id IS NOT NULL
),

kept AS (FROM ids WHERE NOT is_listed)

SELECT count(*), count(*) FILTER (digits <> '' AND digits IN (SELECT digits FROM kept))
FROM (FROM ids WHERE is_listed)
ANTI JOIN kept USING (has_letters, marks)
