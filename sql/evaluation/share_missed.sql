-- Of the training people with one of the tokens `members`, the share with none that is `known`.
SELECT coalesce(avg(is_missed::INTEGER), 0)
FROM (
    SELECT bool_and(token NOT IN (SELECT unnest(getvariable('known')))) AS is_missed
    FROM sequences
    SEMI JOIN (FROM follow_up WHERE split = 'train') USING (person_id)
    WHERE token IN (SELECT unnest(getvariable('members')))
    GROUP BY person_id
)
