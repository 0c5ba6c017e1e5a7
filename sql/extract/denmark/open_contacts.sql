SELECT count(*)
FROM (
    SELECT getvariable('contact_files')[file + 1] AS facts, start_date, patient_type
    FROM contact_rows
    WHERE end_date IS NULL
    UNION ALL
    SELECT getvariable('joined_files')[file + 1], start_date, patient_type
    FROM joined_rows
    WHERE end_date IS NULL
)
WHERE known_on(facts, start_date, NULL::DATE, patient_type) > start_date
