-- A code is its text and its version: E8889 is a fall in ICD-9 and a metabolic disorder in ICD-10.
SELECT
    person_id,
    unnest(if(kind = 'other_system', [value], [upper(kind) || ':' || each FOR each IN codes_of(value)])) AS code,
    coalesce(source, 'meds') AS source,
    date,
    greatest(last_date, discharge_date) AS known_date,
    is_main,
    CASE WHEN has_died AND death_date IS NULL THEN 'person not in the cohort' END AS drop_reason
FROM facts
LEFT JOIN subjects USING (subject_id)
LEFT JOIN stays ON patient = facts.subject_id AND date BETWEEN admission_date AND discharge_date
WHERE kind IN ('icd10', 'icd9', 'other_system')
