SELECT person_id, (getvariable('cutoff') - to_years(getvariable('recruitment_years')::INTEGER))::DATE AS day
FROM people
SEMI JOIN follow_up USING (person_id)
WHERE entry_date <= day AND day < exit_date
