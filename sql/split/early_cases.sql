-- The first occurrences on each day of the years after an arrival.
SELECT person_id, arrivals.age_days, sequences.age_days - arrivals.age_days AS day, count(*) AS n
FROM sequences
JOIN arrivals USING (person_id)
WHERE is_disease(token) AND day BETWEEN 0 AND least(days_seen, getvariable('edges')[-1] + getvariable('contact_days'))
GROUP BY ALL
