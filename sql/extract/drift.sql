-- Rows of (table, measure, count, out of, whether a share of them may change).
-- Only what both extracts cover is compared: their common people, up to the earlier exit.
WITH common AS MATERIALIZED (
    SELECT
        person_id,
        least(old.exit_date, new.exit_date) AS until,
        old.sex <> new.sex OR old.birth_date <> new.birth_date AS is_other_person,
        old.death_date <= (SELECT max(exit_date) FROM people) AND new.death_date IS NULL AS is_revived,
        old.death_date IS NOT NULL AS was_dead
    FROM old_people AS old
    JOIN people AS new USING (person_id)
),

rewritten AS (
    SELECT count(*) AS n_old, count(*) FILTER (new.date IS NULL OR new.date > old.date) AS n_lost
    FROM (SELECT person_id, token_of(code) AS code, min(date) AS date FROM old_diagnoses GROUP BY ALL) AS old
    JOIN common USING (person_id)
    LEFT JOIN (SELECT person_id, token_of(code) AS code, min(date) AS date FROM diagnoses GROUP BY ALL) AS new
        USING (person_id, code)
    WHERE old.date <= until
),

years AS MATERIALIZED (
    SELECT source, year(date) AS year, count(*) FILTER (is_old) AS n_old, count(*) FILTER (NOT is_old) AS n_new
    FROM (
        SELECT person_id, source, date, true AS is_old FROM old_diagnoses
        UNION ALL SELECT person_id, source, date, false FROM diagnoses
    )
    JOIN common USING (person_id)
    WHERE date <= until
    GROUP BY ALL
),

sources AS (SELECT source, sum(n_old) AS n_old, sum(n_new) AS n_new FROM years GROUP BY source),

-- The last two years of a register are still being filled in, so only a fall counts there.
year_totals AS (
    SELECT
        sum(n_old) AS n_old,
        sum(n_new) AS n_new,
        year < (SELECT max(year) FROM years WHERE n_old > 0) - 1 AS is_settled
    FROM years
    GROUP BY year
)

SELECT * EXCLUDE (place) FROM (
    SELECT 1 AS place, 'people', 'people lost', count(*) - (SELECT count(*) FROM common), count(*), true FROM old_people
    UNION ALL
    SELECT 2, 'people', 'people with another sex or birth date', count(*) FILTER (is_other_person), count(*), true FROM common
    UNION ALL
    SELECT 3, 'people', 'deaths undone', count(*) FILTER (is_revived), count(*) FILTER (was_dead), true FROM common
    UNION ALL
    SELECT
        4,
        'people',
        'follow-up ends over a month earlier',
        count(*) FILTER (getvariable('end_is_as_before') AND old_end - (SELECT max(exit_date) FROM people) > 31),
        1,
        false
    FROM (SELECT max(exit_date) AS old_end FROM old_people SEMI JOIN common USING (person_id))
    UNION ALL
    SELECT 5, 'diagnoses', 'sources gone', count(*) FILTER (n_new = 0), count(*), false FROM sources WHERE n_old > 0
    UNION ALL
    SELECT 6, 'diagnoses', 'history rewritten (first occurrences gone or later)', n_lost, n_old, true FROM rewritten
    UNION ALL
    SELECT
        7,
        'diagnoses',
        'years whose count of diagnoses changed by over a fifth',
        count(*) FILTER (
            CASE WHEN is_settled THEN abs(n_new - n_old) ELSE n_old - n_new END
            > greatest(20, n_old * greatest(0.2, getvariable('drift_share')))
        ),
        count(*),
        false
    FROM year_totals
) ORDER BY place
