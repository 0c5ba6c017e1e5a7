-- Each distinct coding, with its rows and those that have a number.
SELECT * REPLACE (
    concept_number(filled(concept_id)) AS concept_id,
    concept_number(filled(source_concept_id)) AS source_concept_id,
    filled(source_value) AS source_value,
    filled(source_status) AS source_status,
    filled(source_unit) AS source_unit,
    concept_number(filled(type_id)) AS type_id,
    concept_number(filled(status_id)) AS status_id,
    concept_number(filled(unit_concept_id)) AS unit_concept_id
)
FROM (
    SELECT
        coding,
        any_value(COLUMNS('^(origin|(source_|unit_)?concept_id|type_id|status_id|source_(value|status|unit))$')),
        count(*) AS n,
        count(value) AS n_values
    FROM facts
    GROUP BY coding
)
