-- Each person's time with a GP. Registrations that overlap, or are up to a month apart, are one period.
-- A record from after `previous_day` up to `last_day` is known from `first_day`, when the practice got the history.
-- After a person's last period comes one with no first day.
WITH provider_days AS (
    SELECT provider, date, count(*) AS n
    FROM gp_clinical
    WHERE getvariable('reads_gp_diagnoses') AND real_day(date) IS NOT NULL
    GROUP BY ALL
),

-- No table says when a provider's records were extracted. A few are dated later by mistake.
provider_ends AS (
    SELECT provider, min(date) AS end_day
    FROM (
        FROM provider_days
        QUALIFY sum(n) OVER (PARTITION BY provider ORDER BY date) >= 0.999 * sum(n) OVER (PARTITION BY provider)
    )
    GROUP BY provider
),

registered AS (
    SELECT DISTINCT
        person_id,
        meant_day(start_date, birth_date) AS first_day,
        least(
            CASE WHEN gp_registrations.end_date <> DATE '2037-07-07' THEN meant_day(gp_registrations.end_date, birth_date) END,
            if(getvariable('reads_gp_diagnoses'), coalesce(end_day, '-infinity'::DATE), DATE '9999-12-31')
        ) AS last_day
    FROM gp_registrations
    JOIN participants USING (person_id)
    LEFT JOIN provider_ends USING (provider)
    WHERE placeholder_fault(start_date) IS NULL AND first_day <= last_day
),

numbered AS (
    SELECT *, count_if(is_new) OVER (PARTITION BY person_id ORDER BY first_day, last_day) AS period
    FROM (
        SELECT *, coalesce(first_day - max(last_day) OVER earlier > 31, true) AS is_new
        FROM registered
        WINDOW earlier AS (PARTITION BY person_id ORDER BY first_day, last_day ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
    )
),

periods AS (
    SELECT person_id, min(first_day) AS first_day, max(last_day) AS last_day FROM numbered GROUP BY person_id, period

    UNION ALL
    SELECT person_id, NULL, 'infinity'::DATE FROM registered GROUP BY person_id
)

SELECT *, lag(last_day, 1, '-infinity'::DATE) OVER (PARTITION BY person_id ORDER BY last_day) AS previous_day
FROM periods
