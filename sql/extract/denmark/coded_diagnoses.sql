-- A code has the meaning that it had at discharge. A row with no code, or one of no known shape, gets a null.
SELECT person_id, icd10 AS code, raw.source, date, known_date, is_main, drop_reason
FROM raw_diagnoses AS raw
LEFT JOIN code_meanings AS meanings
    ON raw.source = meanings.source
    AND raw.code = meanings.raw_code
    AND coalesce(greatest(date, known_date), DATE '1993-12-31') BETWEEN from_date AND to_date
