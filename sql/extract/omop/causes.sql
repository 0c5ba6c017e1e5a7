SELECT *, death_date AS date
FROM death_file
WHERE coalesce(concept_number(concept_id), concept_number(source_concept_id)) IS NOT NULL OR filled(source_value) <> '0'
