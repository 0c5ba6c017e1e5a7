-- A bill is dated at admission and coded at discharge, so a diagnosis is known when its visit ends, or else its stay.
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
    coalesce(end_date, discharge_date) AS known_date,
    is_main,
    CASE
        WHEN person_id IN (FROM unobserved) THEN 'person not in the cohort'
        WHEN is_doubted THEN 'preliminary, suspected or refuted'
        WHEN gives_way_to = 'any' AND has_final_main IS NOT NULL OR gives_way_to = 'main' AND has_final_main
            THEN 'a diagnosis on admission that a final one replaces'
        WHEN is_repeat THEN 'repeat of a code for another standard concept'
        WHEN code IS NULL THEN 'no concept and no source value'
        WHEN is_either_version AND version IS NULL THEN 'a code that may be ICD-9 or ICD-10'
    END AS drop_reason
FROM marked
LEFT JOIN visits USING (visit)
LEFT JOIN final_visits USING (visit)
LEFT JOIN stays ON patient = person_id AND date BETWEEN admission_date AND discharge_date
LEFT JOIN visit_versions ON contact = coalesce(visit, hash(person_id, date))
