-- The concepts are those of inpatient stays, with or without the emergency room, and of the emergency room alone.
SELECT
    visit_key(person_id, visit_id) AS visit,
    max(greatest(date, end_date)) AS end_date,
    min(CASE
        WHEN concept_number(concept_id) IN (9201, 262, 8717, 32037) THEN 'inpatient'
        WHEN concept_number(concept_id) IN (9203, 8870) THEN 'emergency'
        WHEN concept_number(concept_id) IN (9202, 8756, 581477) THEN 'outpatient'
    END::ENUM('inpatient', 'emergency', 'outpatient')) AS setting
FROM visit_file
GROUP BY 1
