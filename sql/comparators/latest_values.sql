-- The covariates that the study names, as known on each person's day in `asked`. A record of that day is known on it.
WITH measured AS MATERIALIZED (
    SELECT person_id, covariate, day, date, converted
    FROM covariate_measurements
    JOIN asked USING (person_id)
    WHERE known_date <= day AND converted BETWEEN low AND high
),

days AS MATERIALIZED (
    SELECT person_id, covariate, day, date, list_avg(list_sort(list(converted))) AS value
    FROM measured
    WHERE covariate = 'sbp' AND date > day - INTERVAL 5 YEAR
        OR (person_id, covariate, date) IN (SELECT (person_id, covariate, max(date)) FROM measured GROUP BY person_id, covariate)
    GROUP BY person_id, covariate, day, date
),

-- Records that have ended do not show that a drug was stopped, so it is judged as of their last day.
seen AS (
    SELECT person_id, day, least(day, prescriptions_end_date, (SELECT max(date) FROM drugs)) AS last_seen_day
    FROM asked
    LEFT JOIN covariates USING (person_id)
),

prescribed AS (
    SELECT person_id, covariate
    FROM drugs
    JOIN (FROM covariate_codes WHERE kind = 'drug') USING (system, code)
    JOIN seen USING (person_id)
    WHERE known_date <= day AND date > last_seen_day - days
)

SELECT person_id, covariate, arg_max(value, date) AS value FROM days GROUP BY ALL

UNION ALL
-- As QRISK3 has it: over the last five years, from two readings on.
SELECT person_id, 'sbp_sd', list_stddev_samp(list_sort(list(value)))
FROM days
WHERE covariate = 'sbp' AND date > day - INTERVAL 5 YEAR AND 'sbp_sd' NOT IN (SELECT covariate FROM covariate_codes)
GROUP BY person_id

UNION ALL
SELECT DISTINCT person_id, covariate, 1 FROM prescribed

UNION ALL
-- Someone with no prescription does not take the drug, unless their prescriptions are not seen.
SELECT person_id, covariate, 0
FROM asked, (SELECT DISTINCT covariate FROM covariate_codes WHERE kind = 'drug')
WHERE person_id NOT IN (
    SELECT person_id
    FROM measurements
    JOIN asked USING (person_id)
    WHERE system = 'local' AND code = 'unlinked' AND known_date <= day
    GROUP BY person_id
    HAVING arg_max(value, date) = 1
)
