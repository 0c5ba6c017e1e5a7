SELECT tidy_code(code) AS icd10, id AS icd10_id, concept_number(concept_id_2) AS concept_id
FROM {rows}
JOIN (FROM concepts WHERE icd_version = 10) ON id = concept_number(concept_id_1)
WHERE relationship_id = 'Maps to' AND invalid_reason IS NULL
