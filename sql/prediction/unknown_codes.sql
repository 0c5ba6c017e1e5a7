SELECT token, count(*) AS n_people
FROM sequences
SEMI JOIN (FROM askable WHERE drop_reason IS NULL) USING (person_id)
ANTI JOIN vocabulary USING (token)
WHERE NOT is_named(token)
GROUP BY token
ORDER BY n_people DESC, token
