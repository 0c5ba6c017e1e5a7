-- The longest run of people with no record, in order of id as text or as numbers. It gives the run's length, and how
-- many of them would have a record if they were like the others of their decade of birth and length of follow-up.
WITH marked AS MATERIALIZED (
    SELECT
        person_id,
        person IN (SELECT person FROM records) AS has_record,
        birth_year // 10 AS decade,
        floor(log2(exit_date - entry_date + 1)) AS span
    FROM sample
),

runs AS MATERIALIZED (
    SELECT *, sum(has_record::INTEGER) OVER (ORDER BY person_id) AS run FROM marked QUALIFY NOT has_record
    UNION ALL
    SELECT *, -1 - sum(has_record::INTEGER) OVER (ORDER BY length(person_id), person_id)
    FROM marked
    QUALIFY NOT has_record
),

longest AS (
    SELECT decade, span, count(*) AS n_silent
    FROM runs
    WHERE run = (SELECT run FROM runs GROUP BY run ORDER BY count(*) DESC, run LIMIT 1)
    GROUP BY ALL
),

alike AS (SELECT decade, span, count(*) AS n, count_if(has_record) AS n_recorded FROM marked GROUP BY ALL)

SELECT coalesce(sum(n_silent), 0)::BIGINT, coalesce(sum(n_silent * n_recorded / (n - n_silent + 1)), 0)
FROM longest
JOIN alike USING (decade, span)
