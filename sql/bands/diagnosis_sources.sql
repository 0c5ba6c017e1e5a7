-- Where registers report a disease on the same day, the first by name counts. first_occurrence names no register.
SELECT draw_key, token, arg_min(source, (date, source = 'first_occurrence', source)) AS source
FROM (
    SELECT person_id, token_of(code) AS token, source, date
    FROM diagnoses
    WHERE coalesce(greatest(date, known_date) <= getvariable('cutoff')::DATE, true)
)
JOIN scored_people USING (person_id)
GROUP BY draw_key, token
