-- Days seen and first occurrences, by kind of arrival, age at it, and piece of the time since its first contact.
WITH pieces AS (
    SELECT piece, getvariable('edges')[piece + 1] AS low, getvariable('edges')[piece + 2] AS high
    FROM range(len(getvariable('edges')) - 1) AS each(piece)
),

lengths AS (
    SELECT is_return, age_years, least(days_seen - contact_day, getvariable('edges')[-1]) AS days, count(*) AS n
    FROM contacts
    SEMI JOIN informants USING (person_id)
    GROUP BY ALL
),

days AS (
    SELECT is_return, age_years, day - contact_day AS days, sum(n) AS cases, sum(n * n) AS squares
    FROM early_cases
    JOIN contacts USING (person_id, age_days)
    SEMI JOIN informants USING (person_id)
    GROUP BY ALL
)

SELECT is_return, age_years, piece, sum(n * (least(days, high) - low))::DOUBLE AS days, 0.0 AS cases, 0.0 AS squares
FROM lengths
JOIN pieces ON days > low
GROUP BY ALL

UNION ALL
SELECT is_return, age_years, piece, 0, sum(cases)::DOUBLE, sum(squares)::DOUBLE
FROM days
JOIN pieces ON days > low AND days <= high
GROUP BY ALL
