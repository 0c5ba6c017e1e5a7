-- For pairs of outcomes that often come on one day: the share of the second's new cases that come with the first, among
-- people who did not have that before. "First" is by the tokens' text.
WITH chosen AS (
    FROM follow_up WHERE {people} ORDER BY md5('same day:' || person_id) LIMIT getvariable('most_people')
),

onsets AS MATERIALIZED (
    SELECT
        person_id,
        token,
        age_days,
        age_days > greatest(entry_age_days, washout_end_age_days) AND NOT coalesce(list_bool_or([
            age_days > a.leave_age_days AND age_days <= a.washout_end_age_days FOR a IN absences
        ]), false) AS is_case
    FROM sequences
    JOIN chosen USING (person_id)
    WHERE token IN (SELECT unnest(getvariable('outcome_tokens')::TEXT[]))
),

cases AS (SELECT person_id, token AS second, age_days FROM onsets WHERE is_case),

ties AS MATERIALIZED (
    SELECT token, second, count(*) AS n_tied
    FROM onsets
    JOIN cases USING (person_id, age_days)
    WHERE token < second
    GROUP BY ALL
    HAVING n_tied >= getvariable('fewest_ties')
),

earlier AS (
    SELECT token, second, count(*) AS n_earlier
    FROM (FROM onsets SEMI JOIN ties USING (token)) AS onsets
    JOIN (FROM cases SEMI JOIN ties USING (second)) AS cases USING (person_id)
    WHERE onsets.age_days < cases.age_days AND token < second
    GROUP BY ALL
)

SELECT second, token, round(n_tied / (n_cases - coalesce(n_earlier, 0)), 2) AS share
FROM ties
JOIN (SELECT second, count(*) AS n_cases FROM cases GROUP BY second) USING (second)
LEFT JOIN earlier USING (token, second)
WHERE share > 0
ORDER BY second, token
