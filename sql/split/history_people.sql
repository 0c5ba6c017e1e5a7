-- One row per person, in the order of history_tokens.sql.
SELECT *, birth_date - DATE '1970-01-01' AS birth_day, md5_number_lower('draw:' || person_id) AS draw_key
FROM {chosen}
JOIN (SELECT person_id, count(*) AS n_tokens FROM {sequences} GROUP BY person_id) USING (person_id)
ORDER BY person_id
