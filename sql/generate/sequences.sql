-- The tokens of a synthetic extract, in which nothing needs cleaning.
SELECT person_id, age_in_days(birth_date, date) AS age_days, token, age_days AS known_age_days
FROM (
    SELECT person_id, birth_date AS date, sex AS token FROM people
    UNION ALL SELECT person_id, lifestyle_date, habit || '_' || level
    FROM people UNPIVOT (level FOR habit IN (bmi, smoking, alcohol))
    UNION ALL SELECT person_id, date, code FROM events
    UNION ALL SELECT person_id, death_date, 'death' FROM people WHERE death_date IS NOT NULL
)
JOIN people USING (person_id)
