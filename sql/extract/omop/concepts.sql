-- The concepts in use, and those that they may lead to: ICD-10 codes and ingredients.
SELECT
    id,
    vocabulary_id AS vocabulary,
    concept_code AS code,
    concept_name AS name,
    domain_id AS domain,
    CASE
        WHEN contains(concept_code, '-') THEN NULL  -- a block, such as I20-I25
        WHEN vocabulary_id IN ('ICD10', 'ICD10CM', 'ICD10GM', 'ICD10CN', 'CIM10', 'KCD7') THEN 10
        WHEN vocabulary_id = 'ICD9CM' THEN 9
    END AS icd_version,
    coalesce(concept_class_id = 'Ingredient' AND vocabulary_id ^@ 'RxNorm', false) AS is_ingredient
FROM (SELECT *, concept_number(concept_id) AS id FROM {rows})
WHERE id IS NOT NULL AND vocabulary_id IS NOT NULL AND concept_code IS NOT NULL AND (
    id IN (SELECT unnest([concept_id, source_concept_id, unit_concept_id]) FROM given) OR icd_version = 10 OR is_ingredient
)
