WITH tokens AS MATERIALIZED (
    SELECT *, row_number() OVER (PARTITION BY kind ORDER BY n DESC, token) <= getvariable('most') AS is_listed
    FROM (
        SELECT token, predictor_kind(token) AS kind, count(*) AS n, bool_and(value IN (0, 1)) AS is_yes_or_no
        FROM held
        GROUP BY token
    )
    WHERE kind IS NOT NULL
),

-- A row for each person and each line of the table that counts them.
marks AS (
    SELECT split, 'person' AS kind, 'age_years' AS name, day / 365.25 AS value FROM described

    UNION ALL BY NAME
    SELECT split, 'person' AS kind, 'female' AS name FROM described WHERE sex = 'female'

    UNION ALL BY NAME
    SELECT split, 'person' AS kind, 'follow_up_years' AS name, follow_up_days / 365.25 AS value
    FROM described
    WHERE follow_up_days IS NOT NULL

    UNION ALL BY NAME
    SELECT split, 'subgroup' AS kind, subgroup AS name FROM subgroup_members JOIN described USING (person_id)

    UNION ALL BY NAME
    SELECT split, kind, token AS name, if(is_yes_or_no, NULL, value) AS value, if(is_yes_or_no, value, NULL) AS yes
    FROM held
    JOIN tokens USING (token)
    WHERE is_listed

    UNION ALL BY NAME
    SELECT split, kind, 'any' AS name
    FROM (SELECT DISTINCT person_id, split, kind FROM held JOIN tokens USING (token) WHERE kind <> 'lifestyle')
),

sums AS MATERIALIZED (
    SELECT
        split,
        kind,
        name,
        count(*) AS n_with,
        sum(yes)::BIGINT AS n_yes,
        quantile_cont(value::DOUBLE, [0.25, 0.5, 0.75]) AS quartiles
    FROM marks
    GROUP BY ALL
)

SELECT
    split,
    kind,
    name,
    n_people,
    coalesce(n_with, 0) AS n_with,
    n_yes,
    quartiles[1] AS q25,
    quartiles[2] AS median,
    quartiles[3] AS q75
FROM (SELECT split, count(*) AS n_people FROM described GROUP BY split)
CROSS JOIN (SELECT DISTINCT kind, name FROM sums)
LEFT JOIN sums USING (split, kind, name)
ORDER BY ALL
