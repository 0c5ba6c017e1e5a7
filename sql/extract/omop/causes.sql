SELECT *, death_date AS date
FROM death_file
WHERE concept_id <> '0' OR source_concept_id <> '0' OR source_value <> '0'
