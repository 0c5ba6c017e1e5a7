-- Sorting numbers takes half the time and memory of grouping texts, and leaves each person's rows together.
WITH numbered AS MATERIALIZED (SELECT (row_number() OVER ())::INTEGER AS person, person_id, birth_date FROM people),

firsts AS (
    SELECT person, token, date
    FROM diagnoses
    JOIN numbered USING (person_id)
    JOIN code_tokens USING (code)
    WINDOW in_order AS (ORDER BY person, token, date)
    QUALIFY person IS DISTINCT FROM lag(person) OVER in_order OR token <> lag(token) OVER in_order
)

SELECT person_id, token AS code, date, age_in_days(birth_date, date) AS age_days
FROM firsts
JOIN numbered USING (person)
