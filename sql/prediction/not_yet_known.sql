-- A study takes a diagnosis that is coded after a person's exit as known at the exit. A prediction from that day cannot.
SELECT person_id, token_of(code) AS token
FROM diagnoses
JOIN people USING (person_id)
GROUP BY ALL
HAVING min(known_date) > min(exit_date)
