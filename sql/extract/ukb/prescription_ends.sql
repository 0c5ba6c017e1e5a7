-- The last day on which each person's prescriptions were seen: they leave their last practice, or its records end.
WITH days AS (SELECT provider, date, count(*) AS n FROM gp_scripts WHERE real_day(date) IS NOT NULL GROUP BY ALL),

provider_ends AS (FROM ends_of_providers('days')),

providers AS (
    SELECT person_id, first(provider ORDER BY date DESC, provider) AS provider
    FROM gp_scripts
    WHERE real_day(date) IS NOT NULL
    GROUP BY person_id
),

registered AS (SELECT person_id, max(last_day) AS last_day FROM gp_periods WHERE first_day IS NOT NULL GROUP BY person_id)

SELECT person_id, least(end_day, last_day) AS prescriptions_end_date
FROM providers
JOIN provider_ends ON providers.provider IS NOT DISTINCT FROM provider_ends.provider
LEFT JOIN registered USING (person_id)
JOIN participants USING (person_id)
-- Else the person is unlinked, and the answer at recruitment is the later one.
WHERE prescriptions_end_date >= entry_date
