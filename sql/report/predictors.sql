WITH tokens AS (
    SELECT token, count(DISTINCT person_id) AS n_people
    FROM (SELECT person_id, token FROM sequences UNION ALL SELECT person_id, token FROM input_records)
    SEMI JOIN (FROM follow_up WHERE split = 'train') USING (person_id)
    GROUP BY token
)

SELECT
    token,
    predictor_kind(token) AS kind,
    n_people,
    CASE
        WHEN token IN (SELECT unnest(getvariable('used'))) THEN 'used'
        WHEN token IN (SELECT unnest(getvariable('known'))) THEN 'tried'
        ELSE 'unread'
    END AS status
FROM tokens
WHERE kind IS NOT NULL
ORDER BY ALL
