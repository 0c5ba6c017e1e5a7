WITH chosen AS (FROM follow_up WHERE {among})

SELECT (SELECT count(*) FROM chosen), count(*)
FROM input_records
SEMI JOIN chosen USING (person_id)
