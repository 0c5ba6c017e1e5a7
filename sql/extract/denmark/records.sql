SELECT
    person_id, 'drug' AS kind, 'atc' AS system, code, date, NULL::DOUBLE AS value, NULL::VARCHAR AS unit,
    CASE WHEN packs <= 0 THEN 'packs that were handed back' END AS drop_reason
FROM prescriptions

UNION ALL
SELECT
    person_id, 'measurement', 'npu', code, date, value, unit,
    CASE WHEN value_is_garbled THEN 'a value that cannot be read' END
FROM laboratory_results
