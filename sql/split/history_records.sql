SELECT token, known_age_days, value
FROM input_records
SEMI JOIN {chosen} USING (person_id)
ORDER BY person_id, token, known_age_days
