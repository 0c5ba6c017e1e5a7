SELECT person_id, code, date, age_in_days(birth_date, date) AS age_days
FROM (SELECT person_id, token_of(code) AS code, min(date) AS date FROM diagnoses GROUP BY ALL)
JOIN people USING (person_id)
