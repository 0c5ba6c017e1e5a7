SELECT
    person_id,
    token AS code,
    'delphi-bin' AS source,
    date,
    date AS known_date,
    CASE
        WHEN length(token) > 3 THEN 'a token that is no diagnosis'
        WHEN person_id NOT IN (SELECT person_id FROM raw_people) THEN 'person not in the cohort'
    END AS drop_reason
FROM tokens
