-- A bill is dated at admission and coded at discharge, so a diagnosis is known when its visit ends.
WITH marked AS (
    SELECT *, false AS is_repeat FROM diagnosed WHERE NOT has_several_concepts

    UNION ALL
    SELECT *, concept_id > min(concept_id) OVER (PARTITION BY person_id, date, visit, code, is_main, is_doubted)
    FROM diagnosed
    WHERE has_several_concepts
)

SELECT
    person_id,
    CASE WHEN is_either_version AND version = 'icd9' THEN 'ICD9:' || code ELSE code END AS code,
    CASE WHEN is_cause_of_death THEN 'death' ELSE coalesce(setting::VARCHAR, 'other') END AS source,
    date,
    end_date AS known_date,
    is_main,
    CASE
        WHEN person_id IN (FROM unobserved) THEN 'person not in the cohort'
        WHEN is_doubted THEN 'preliminary, suspected or refuted'
        WHEN is_repeat THEN 'repeat of a code for another standard concept'
        WHEN code IS NULL THEN 'no concept and no source value'
        WHEN is_either_version AND version IS NULL THEN 'a code that may be ICD-9 or ICD-10'
    END AS drop_reason
FROM marked
LEFT JOIN visits USING (visit)
LEFT JOIN visit_versions ON contact = coalesce(visit, hash(person_id, date))
