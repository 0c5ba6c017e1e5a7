SELECT
    visit_key(person_id, visit_id) AS visit,
    max(greatest(date, end_date)) AS end_date,
    min(visit_setting(concept_number(concept_id))::ENUM('inpatient', 'emergency', 'outpatient')) AS setting
FROM visit_file
GROUP BY 1
