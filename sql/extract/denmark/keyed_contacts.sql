SELECT
    getvariable('contact_files')[file + 1].pair AS pair,
    contact_id,
    person_id,
    start_date AS date,
    known_on(getvariable('contact_files')[file + 1], start_date, end_date, patient_type) AS known_date,
    is_in_lpr2(system) AS is_in_lpr2,
    false AS is_shared
FROM contact_rows
