-- The way back from a standard concept, where all the ICD-10 codes that map to it are of one category.
-- A code that maps to several says nothing of each: E11.22 is diabetes with kidney disease, and kidney disease is no E11.
SELECT concept_id, if(min(icd10) = max(icd10), min(icd10), token_of(min(icd10))) AS icd10
FROM (FROM icd10_maps QUALIFY count(DISTINCT concept_id) OVER (PARTITION BY icd10_id) = 1)
GROUP BY concept_id
HAVING token_of(min(icd10)) = token_of(max(icd10))
