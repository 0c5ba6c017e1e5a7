-- One row per person, in the order of history_records.sql.
SELECT count(token) AS n_records
FROM {chosen}
LEFT JOIN input_records USING (person_id)
GROUP BY person_id
ORDER BY person_id
