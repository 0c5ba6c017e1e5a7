-- The visits with a diagnosis that is neither one of admission nor in doubt.
SELECT visit, bool_or(is_main IS true) AS has_final_main
FROM diagnosed
WHERE origin = 'condition_occurrence' AND gives_way_to IS NULL AND NOT is_doubted AND visit IS NOT NULL
GROUP BY visit
