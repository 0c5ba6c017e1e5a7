SELECT token, count(*)
FROM (SELECT person_id, token FROM {sequences} UNION SELECT person_id, token FROM {input_records})
SEMI JOIN (FROM {follow_up} WHERE NOT ({validation})) USING (person_id)
GROUP BY token
HAVING count(*) > {largest_hidden}
