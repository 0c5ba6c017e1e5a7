-- The people of a cut-off, by split and in all.
WITH counts AS (
    SELECT
        person_id,
        count(*) FILTER (is_disease(token)) AS diagnoses,
        count(*) FILTER (token = 'death') AS deaths
    FROM {sequences}
    GROUP BY person_id
),
splits AS (
    SELECT
        coalesce(split, 'all') AS split,
        count(*) AS n_people,
        count(*) FILTER (sex = 'female') AS n_female,
        sum(deaths)::BIGINT AS n_deaths,
        sum(diagnoses)::BIGINT AS n_diagnoses,
        sum(exit_age_days - entry_age_days)::DOUBLE / 365.25 AS person_years,
        quantile_cont(entry_age_days / 365.25, [0.25, 0.5, 0.75]) AS entry_age,
        quantile_cont(exit_age_days / 365.25, [0.25, 0.5, 0.75]) AS exit_age,
        quantile_disc(diagnoses, [0.25, 0.5, 0.75]) AS each_has
    FROM {follow_up}
    JOIN counts USING (person_id)
    GROUP BY ROLLUP (split)
    HAVING count(*) > 0
)
SELECT
    * EXCLUDE (person_years, entry_age, exit_age, each_has),
    round(person_years) AS person_years,
    round(entry_age[1], 1) AS entry_age_years_q25,
    round(entry_age[2], 1) AS entry_age_years_median,
    round(entry_age[3], 1) AS entry_age_years_q75,
    round(exit_age[1], 1) AS exit_age_years_q25,
    round(exit_age[2], 1) AS exit_age_years_median,
    round(exit_age[3], 1) AS exit_age_years_q75,
    each_has[1] AS diagnoses_q25,
    each_has[2] AS diagnoses_median,
    each_has[3] AS diagnoses_q75
FROM splits
ORDER BY split
