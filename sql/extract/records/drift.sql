-- Rows as those of drift.sql, for one table of records. A new system is no drift, since it rewrites nothing.
WITH common AS MATERIALIZED (
    SELECT person_id, least(old.exit_date, new.exit_date) AS until
    FROM old_people AS old
    JOIN people AS new USING (person_id)
),

counts AS MATERIALIZED (
    SELECT system, code, unit, year(date) AS year, is_old, count(*) AS n, sum(ln(nullif(abs(value), 0))) AS log_sum
    FROM (
        SELECT *, true AS is_old FROM old_{table}
        UNION ALL BY NAME SELECT *, false AS is_old FROM {table}
        UNION ALL BY NAME SELECT NULL::DOUBLE AS value, NULL::VARCHAR AS unit WHERE false
    )
    JOIN common USING (person_id)
    WHERE date <= until
    GROUP BY ALL
),

years AS MATERIALIZED (
    SELECT
        system,
        year,
        coalesce(sum(n) FILTER (is_old), 0) AS n_old,
        coalesce(sum(n) FILTER (NOT is_old), 0) AS n_new
    FROM counts
    SEMI JOIN (FROM counts WHERE is_old) USING (system, code)
    GROUP BY ALL
),

-- The geometric mean, which a change of unit moves by its factor and a few corrections hardly move.
levels AS (
    SELECT sum(log_sum) FILTER (NOT is_old) / sum(n) FILTER (NOT is_old)
        - sum(log_sum) FILTER (is_old) / sum(n) FILTER (is_old) AS log_ratio
    FROM counts
    GROUP BY system, code, unit
    HAVING least(coalesce(sum(n) FILTER (is_old), 0), coalesce(sum(n) FILTER (NOT is_old), 0)) >= 20
        AND log_ratio IS NOT NULL
)

SELECT '{table}', * EXCLUDE (place), false FROM (
    SELECT 1 AS place, 'coding systems gone', count(*) FILTER (n_new = 0), count(*)
    FROM (SELECT sum(n_new) AS n_new FROM years GROUP BY system)
    UNION ALL
    -- The last two years of a register are still being filled in, so only a fall counts there.
    SELECT
        2,
        'years whose count of {table} changed by over a fifth',
        count(*) FILTER (
            if(year < (SELECT max(year) FROM years WHERE n_old > 0) - 1, abs(n_new - n_old), n_old - n_new)
            > greatest(20, n_old * greatest(0.2, getvariable('drift_share')))
        ),
        count(*)
    FROM years
    UNION ALL
    SELECT 3, 'measurements whose past values changed by over half', count(*) FILTER (abs(log_ratio) > ln(1.5)), count(*)
    FROM levels
    HAVING count(*) > 0
) ORDER BY place
