SELECT concept_number(descendant_concept_id) AS concept_id, id AS ingredient_id
FROM {rows}
JOIN (FROM concepts WHERE is_ingredient) ON id = concept_number(ancestor_concept_id)
WHERE concept_number(descendant_concept_id) IN (SELECT concept_id FROM given WHERE origin = 'drug_exposure')
