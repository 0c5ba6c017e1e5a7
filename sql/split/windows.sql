-- Death within the window is an outcome and no loss to follow-up, so it does not shorten the days seen.
-- Nobody is at risk of a disease who is in a wash-out when the window opens, or has been absent since the prediction.
WITH tested AS (
    SELECT
        *,
        prediction_date + gap_days AS open_date,
        open_date + window_days AS close_date,
        least(exit_date, close_date, next_leave(absences, open_date)) AS last_seen_date,
        coalesce(death_date > open_date AND death_date <= last_seen_date, false) AS dies,
        CASE WHEN dies THEN close_date ELSE last_seen_date END AS end_date,
        age_in_days(birth_date, open_date) >= settled_age_days
            AND coalesce(next_leave(absences, prediction_date) >= open_date, true) AS is_settled
    FROM people
    JOIN splits USING (person_id)
    JOIN (
        SELECT
            person_id,
            greatest(washout_end_age_days, list_max([a.washout_end_age_days FOR a IN absences])) AS settled_age_days
        FROM follow_up
    ) USING (person_id)
    CROSS JOIN (SELECT horizon_years, gap_days, window_days FROM spans WHERE NOT is_past_follow_up)
    WHERE longitudinal AND split IN getvariable('tested_splits')
)

SELECT
    person_id,
    sex,
    split,
    horizon_years,
    prediction_date,
    age_in_days(birth_date, prediction_date) AS cutoff_age_days,
    gap_days,
    window_days,
    if(is_settled, greatest(0, least(end_date, hospital_end_date) - open_date), 0)::INTEGER AS hospital_days,
    if(is_settled, greatest(0, least(end_date, cancer_end_date) - open_date), 0)::INTEGER AS cancer_days,
    greatest(0, least(end_date, death_end_date) - open_date)::INTEGER AS death_days,
    dies AND death_date <= least(close_date, death_end_date) AS died_in_window,
    CASE WHEN death_date > open_date THEN death_date - open_date END::INTEGER AS dies_on_day
FROM tested
