SELECT person_id, code, source, date, known_date, is_main, drop_reason FROM unrepeated_rows
UNION ALL
SELECT person_id, code, source, date, date, is_main, drop_reason FROM causes WHERE is_first_part()
