SELECT
    coded.* REPLACE (coalesce(target, code) AS code, coalesce(drop_reason, map_fault) AS drop_reason),
    mapped_from
FROM marked_diagnoses AS coded
LEFT JOIN code_targets ON delivered = CASE WHEN drop_reason IS NULL THEN code END
