-- The registers, by nation, whose last half year of follow-up has under half the records that their own pace implies.
WITH days AS MATERIALIZED (
    SELECT register, nation_of(centre::INTEGER) AS nation, date, count(*) AS n
    FROM (
        -- A certificate can name a cancer long after the cancer register has ended.
        SELECT person_id, if(source = 'cancer', 'cancer', 'hospital') AS register, date
        FROM raw_diagnoses
        WHERE source IN ('cancer', 'hospital', 'first_occurrence')
        UNION ALL
        SELECT person_id, 'death', death_date FROM raw_deaths
    )
    JOIN raw_people USING (person_id)
    WHERE date <= current_date
    GROUP BY ALL
),

spans AS (
    SELECT register, nation, min(date) FILTER (share >= 0.99) AS last_date
    FROM (
        SELECT *, sum(n) OVER (series ORDER BY date) / sum(n) OVER series AS share
        FROM days
        WINDOW series AS (PARTITION BY register, nation)
    )
    GROUP BY ALL
),

followed AS (
    SELECT
        register,
        spans.nation,
        last_date,
        coalesce(
            CASE register WHEN 'hospital' THEN hospital_end_date WHEN 'cancer' THEN cancer_end_date ELSE death_end_date END,
            getvariable('follow_up_end')::DATE,
            (SELECT max(date) FROM days)
        ) AS end_date
    FROM spans
    JOIN register_ends ON spans.nation IS NOT DISTINCT FROM register_ends.nation
)

SELECT days.register, days.nation, last_date
FROM days
JOIN followed ON days.register = followed.register AND days.nation IS NOT DISTINCT FROM followed.nation
GROUP BY days.register, days.nation, last_date, end_date
-- With 30 expected, chance alone gives under 15 about once in a thousand times.
HAVING sum(n) FILTER (least(last_date, end_date) - date BETWEEN 0 AND 1819) / 10
    >= greatest(30, 2 * coalesce(sum(n) FILTER (end_date - date BETWEEN 0 AND 181), 0) + 1)
ORDER BY ALL
