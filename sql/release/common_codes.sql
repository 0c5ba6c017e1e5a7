SELECT token
FROM {sequences}
SEMI JOIN (FROM {follow_up} WHERE NOT ({validation})) USING (person_id)
GROUP BY token
HAVING count(*) > {largest_hidden}
