SELECT DISTINCT person_id, token, is_record
FROM (
    SELECT person_id, token, false AS is_record FROM sequences WHERE NOT is_named(token)
    UNION ALL
    SELECT person_id, token, true FROM input_records
)
SEMI JOIN asked USING (person_id)
ANTI JOIN known_tokens USING (token)
