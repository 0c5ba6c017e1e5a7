-- Some ETLs leave a result in its source column. One like 1.200 may be in thousands, and is not taken.
SELECT
    * REPLACE (
        CASE
            WHEN value IS NOT NULL OR source_result IS NULL THEN value
            WHEN origin = 'measurement' AND NOT regexp_full_match(trim(source_result), '[-+]?[1-9]\d?\d?[.,]\d\d\d')
                THEN finite(try_cast(replace(source_result, ',', '.') AS DOUBLE))
        END AS value
    ),
    visit_key(person_id, visit_id) AS visit
FROM ({tables})
