-- The files store a token's index less one. Within a day, sex comes first and death last, as in the vocabulary.
SELECT number, age_days::UINTEGER AS age_days, (token_index - 1)::UINTEGER AS stored_token
FROM sequences
JOIN bin_people USING (person_id)
JOIN bin_tokens USING (token)
WHERE split = getvariable('split')
ORDER BY number, age_days, stored_token
