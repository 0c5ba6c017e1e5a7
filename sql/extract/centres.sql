SELECT person_id, centre
FROM people
WHERE centre IS NOT NULL
