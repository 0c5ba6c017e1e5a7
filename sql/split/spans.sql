-- The outcome window of each horizon: from the day after open_date to close_date.
SELECT
    horizon_years,
    (getvariable('cutoff') + to_months(getvariable('gap_months')::INTEGER))::DATE AS open_date,
    (getvariable('cutoff') + to_months(getvariable('gap_months')::INTEGER + 12 * horizon_years))::DATE AS close_date,
    (SELECT max(exit_date) FROM people) AS data_end_date
FROM horizons
