-- Some ETLs leave a result in its source column, which also holds the codes of answers: 2, or SNOMED's 260385009.
-- So it counts only with a unit or a fraction, and with no concept for it. One like 1.200 may be in thousands.
SELECT
    * REPLACE (
        CASE
            WHEN value IS NOT NULL OR source_result IS NULL THEN value
            WHEN origin = 'measurement'
                AND concept_number(filled(result_concept_id)) IS NULL
                AND (
                    concept_number(filled(unit_concept_id)) IS NOT NULL
                    OR filled(source_unit) <> '0'
                    OR regexp_matches(source_result, '[.,]\d*[1-9]')
                )
                AND NOT regexp_full_match(trim(source_result), '[-+]?[1-9]\d?\d?[.,]\d\d\d')
                THEN finite(try_cast(replace(source_result, ',', '.') AS DOUBLE))
        END AS value
    ),
    visit_key(person_id, visit_id) AS visit
FROM ({tables})
