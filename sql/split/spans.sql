-- The outcome window of each horizon. From a cut-off it runs in calendar months, and from index dates in mean ones.
WITH months AS (
    SELECT horizon_years, getvariable('gap_months')::INTEGER AS opens, opens + 12 * horizon_years AS closes
    FROM horizons
),

days AS (
    SELECT
        horizon_years,
        getvariable('cutoff')::DATE AS cutoff,
        coalesce((cutoff + to_months(opens))::DATE - cutoff, floor(opens * 365.25 / 12))::INTEGER AS gap_days,
        coalesce(
            (cutoff + to_months(closes))::DATE - cutoff - gap_days, floor(horizon_years * 365.25)
        )::INTEGER AS window_days
    FROM months
),

longest AS (
    SELECT max(exit_date) AS data_end_date, max(exit_date - prediction_date) AS longest_days
    FROM people
    LEFT JOIN splits USING (person_id)
)

SELECT
    *,
    cutoff + gap_days + window_days AS close_date,
    gap_days + window_days > coalesce(data_end_date - cutoff, longest_days) AS is_past_follow_up
FROM days
CROSS JOIN longest
