SELECT DISTINCT person_id, coalesce(lifestyle_date, entry_date) AS day, bmi_number
FROM people_file
WHERE bmi_number IS NOT NULL AND day IS NOT NULL AND person_id IS NOT NULL
