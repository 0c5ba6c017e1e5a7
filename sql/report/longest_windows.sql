-- The outcomes by the longest horizon at which each has enough cases for calibration, among all who are tested.
SELECT horizon_years, population, list(outcome ORDER BY outcome)
FROM (
    SELECT outcome, population, max(horizon_years) AS horizon_years
    FROM leading_results
    WHERE population = getvariable('population') AND brier_score IS NOT NULL
    GROUP BY ALL
)
GROUP BY ALL
ORDER BY ALL
