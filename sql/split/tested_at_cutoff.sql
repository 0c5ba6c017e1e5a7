SELECT person_id, seen_date AS prediction_date
FROM followed
SEMI JOIN splits USING (person_id)
WHERE seen_date = getvariable('cutoff')
    AND (death_date IS NULL OR death_date > seen_date)
    AND is_aged(birth_date, seen_date, getvariable('ages'))
