SELECT
    person_id,
    code,
    source,
    meant_day(date, birth_date) AS date,
    known_date,
    icd_version,
    is_main,
    has_other_sources,
    coalesce(id_fault(person_id), drop_reason, fault, placeholder_fault(entry.date)) AS drop_reason
FROM (
    FROM first_reports
    UNION ALL BY NAME FROM register_entries
    UNION ALL BY NAME FROM hospital_diagnoses
    UNION ALL BY NAME FROM gp_diagnoses
) AS entry
LEFT JOIN (SELECT person_id, birth_date, drop_reason FROM participants) USING (person_id)
