-- For a source whose raw codes are ICD-10 already.
SELECT person_id, tidy_code(code) AS code, source, date, known_date, is_main, NULL::VARCHAR AS drop_reason
FROM raw_diagnoses
