-- The model's outcomes, `placed`, with their crude incidence over the time at risk, up to each first occurrence.
WITH spans AS NOT MATERIALIZED (
    SELECT *, from_age_days = min(from_age_days) OVER (PARTITION BY person_id, register) AS is_first
    FROM at_risk
    JOIN (SELECT person_id, sex FROM follow_up) USING (person_id)
),

codes AS (
    SELECT code, sex, register_of(code) AS register
    FROM placed
    JOIN (VALUES ('female'), ('male')) AS sexes (sex) ON sex = coalesce(only_sex, sex)
),

followed AS (
    SELECT code, sum(n_followed) AS n_followed, sum(followed_days) AS followed_days
    FROM (
        SELECT register, sex, count_if(is_first) AS n_followed, sum(to_age_days - from_age_days) AS followed_days
        FROM spans
        GROUP BY ALL
    )
    JOIN codes USING (register, sex)
    GROUP BY code
),

-- Summed before it meets `codes`. DuckDB would otherwise pair every span with every code of its register.
affected_by_sex AS (
    SELECT
        token AS code,
        sex,
        count(*) FILTER (is_first AND age_days <= from_age_days) AS n_prevalent,
        count(*) FILTER (age_days > from_age_days) AS n_new,
        sum(to_age_days - greatest(age_days, from_age_days)) AS affected_days
    FROM sequences
    JOIN spans USING (person_id)
    WHERE register = register_of(token) AND age_days <= to_age_days
    GROUP BY token, sex
),

affected AS (
    SELECT code, sum(n_prevalent) AS n_prevalent, sum(n_new) AS n_new, sum(affected_days) AS affected_days
    FROM affected_by_sex
    SEMI JOIN codes USING (code, sex)
    GROUP BY code
)

SELECT
    placed.*,
    (coalesce(n_followed, 0) - coalesce(n_prevalent, 0))::BIGINT AS n_people,
    coalesce(n_new, 0)::BIGINT AS n_cases,
    (coalesce(followed_days, 0) - coalesce(affected_days, 0))::DOUBLE / 365.25 AS person_years,
    n_cases / nullif(person_years, 0) AS rate_per_year
FROM placed
LEFT JOIN followed USING (code)
LEFT JOIN affected USING (code)
ORDER BY code
