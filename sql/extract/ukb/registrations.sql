-- Each row of gp_registrations with its first and last day. Only for GP diagnoses does an open one need an end.
WITH provider_days AS (
    SELECT provider, date, count(*) AS n
    FROM gp_clinical
    WHERE getvariable('reads_gp_diagnoses') AND real_day(date) IS NOT NULL
    GROUP BY ALL
),

provider_ends AS (FROM ends_of_providers('provider_days'))

SELECT
    person_id,
    meant_day(start_date, birth_date) AS first_day,
    least(
        meant_day(nullif(end_date, DATE '2037-07-07'), birth_date),
        if(getvariable('reads_gp_diagnoses'), coalesce(end_day, '-infinity'::DATE), DATE '9999-12-31')
    ) AS last_day,
    CASE
        WHEN is_listed IS NULL THEN 'unknown person'
        WHEN placeholder_fault(start_date) IS NOT NULL OR first_day IS NULL THEN 'no date of registration'
        WHEN first_day > last_day THEN 'ends before it starts'
    END AS drop_reason
FROM gp_registrations
LEFT JOIN (SELECT person_id, birth_date, true AS is_listed FROM participants) USING (person_id)
LEFT JOIN provider_ends USING (provider)
