-- A stay is a visit of several days, but no course of outpatient care.
SELECT person_id, date AS first_date, end_date AS last_date
FROM visit_file
WHERE end_date > date AND visit_setting(concept_number(concept_id)) IS DISTINCT FROM 'outpatient'
