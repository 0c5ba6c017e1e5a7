-- A person's sex and birth date are those of the latest snapshot that has both. CPR ranks above BEF.
-- Rows that disagree within that snapshot all stay, and are dropped with the other sources' conflicts.
WITH versions AS (
    SELECT person_id, sex, birth_date, max(getvariable('file_ranks')[file + 1]) AS rank, count(*) AS n
    FROM person_rows
    GROUP BY person_id, sex, birth_date
),

named AS (
    SELECT
        person_id,
        CASE
            WHEN try_cast(sex AS DOUBLE) = 1 OR lower(sex) IN ('mand', 'mænd') THEN 'male'
            WHEN try_cast(sex AS DOUBLE) = 2 OR lower(sex) IN ('k', 'kvinde', 'kvinder') THEN 'female'
            ELSE named_sex(sex)
        END AS named_sex,
        birth_date,
        max(rank) + 1e7::INTEGER * (named_sex IS NOT NULL AND birth_date IS NOT NULL)::INTEGER AS worth,
        sum(n)::BIGINT AS n
    FROM versions
    GROUP BY person_id, named_sex, birth_date
)

SELECT person_id, named_sex AS sex, birth_date
FROM named
WHERE person_id IS NOT NULL
QUALIFY worth = max(worth) OVER (PARTITION BY person_id)
UNION ALL
SELECT person_id, named_sex, birth_date
FROM (SELECT *, unnest(range(n)) FROM named WHERE person_id IS NULL)
