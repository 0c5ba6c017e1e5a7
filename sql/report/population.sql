-- The people of a cut-off, by split and in all.
WITH counts AS (
    SELECT
        person_id,
        count(*) FILTER (regexp_full_match(token, '[A-Z][0-9A-Z][0-9A-Z]')) AS diagnoses,
        count(*) FILTER (token = 'death') AS deaths
    FROM {sequences}
    GROUP BY person_id
)
SELECT
    coalesce(split, 'all') AS split,
    count(*) AS people,
    avg((sex = 'female')::INTEGER) AS female_share,
    quantile_cont(entry_age_days, [0.25, 0.5, 0.75]) AS entry_age_days,
    quantile_cont(exit_age_days, [0.25, 0.5, 0.75]) AS exit_age_days,
    sum(exit_age_days - entry_age_days) / 365.25 AS person_years,
    sum(diagnoses) AS diagnoses,
    quantile_disc(diagnoses, [0.25, 0.5, 0.75]) AS diagnoses_each,
    sum(deaths) AS deaths
FROM {follow_up}
JOIN counts USING (person_id)
GROUP BY ROLLUP (split)
HAVING count(*) > 0
ORDER BY 1
