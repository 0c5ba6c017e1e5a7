SELECT person_id, date
FROM death_rows
WHERE drop_reason IS NULL
