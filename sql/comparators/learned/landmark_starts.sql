-- Windows laid end to end, the last of which closes on the cut-off.
WITH landmarks AS (
    SELECT
        (getvariable('cutoff') - to_years((getvariable('landmark_years') * (back + 1))::INTEGER))::DATE AS start_date,
        (getvariable('cutoff') - to_years((getvariable('landmark_years') * back)::INTEGER))::DATE AS close_date
    FROM range(getvariable('landmarks')) AS counted (back)
)

SELECT person_id, start_date, close_date
FROM people
SEMI JOIN (FROM follow_up WHERE split = 'train') USING (person_id)
CROSS JOIN landmarks
WHERE is_aged(birth_date, start_date, getvariable('ages'))
