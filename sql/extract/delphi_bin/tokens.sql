-- Dates are nominal: everybody is born on 1 January 1900.
SELECT person::VARCHAR AS person_id, split, token, DATE '1900-01-01' AS birth_date, birth_date + age_days::INTEGER AS date
FROM triples
JOIN labels USING (token_index)
