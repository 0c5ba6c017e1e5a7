-- The annual incidence of a rate r is 1 - exp(-r), so the log of its complement is -r.
WITH shared AS (
    FROM incidence
    WHERE NOT is_named(code)
    QUALIFY count(*) OVER (PARTITION BY code, sex, age_years) = (SELECT count(DISTINCT (model, seed)) FROM incidence)
),

annual AS (
    SELECT
        *,
        1 - exp(-observed_rate_per_year) AS p,
        -- For a tiny rate the subtraction would round to 0.
        CASE
            WHEN modelled_rate_per_year < 1e-8 THEN greatest(modelled_rate_per_year, 1e-300)
            ELSE 1 - exp(-modelled_rate_per_year)
        END AS q
    FROM shared
)

SELECT
    model,
    seed,
    sex,
    age_years,
    count(*) AS n_diseases,
    sum(n_cases)::BIGINT AS n_cases,
    sum(-p * ln(q) + (1 - p) * modelled_rate_per_year ORDER BY code) AS cross_entropy,
    sum(-p * ln(greatest(p, 1e-300)) + (1 - p) * observed_rate_per_year ORDER BY code) AS entropy
FROM annual
GROUP BY ALL
ORDER BY ALL
