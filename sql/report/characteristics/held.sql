-- What each had by that day, with the latest value of a measurement.
SELECT person_id, split, token, NULL::FLOAT AS value
FROM sequences
JOIN described USING (person_id)
WHERE known_age_days <= day

UNION ALL
SELECT person_id, split, token, arg_max(value, known_age_days)
FROM input_records
JOIN described USING (person_id)
WHERE known_age_days <= day
GROUP BY ALL
