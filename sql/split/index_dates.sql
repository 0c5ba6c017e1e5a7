-- Each person's index date, or why they have none.
-- A diagnosis is the index from the day on which it is known: to be coded at discharge, a person had to live until then.
WITH first_diagnoses AS (
    SELECT person_id, min(known_date) AS known_date, arg_min(date, (known_date, date)) AS onset_date
    FROM listed_diagnoses
    GROUP BY person_id
),

dated AS (
    SELECT
        people.*,
        CASE getvariable('index')
            WHEN 'entry' THEN entry_date
            WHEN 'washout_end' THEN greatest(entry_date, people.birth_date + washout_end_age_days)
            ELSE known_date
        END AS prediction_date,
        if(getvariable('index') = 'first', age_in_days(people.birth_date, onset_date), NULL) AS onset_age_days,
        onset_age_days < entry_age_days AS is_before_entry,
        onset_age_days <= washout_end_age_days OR list_bool_or([
            onset_age_days > a.leave_age_days AND onset_age_days <= a.washout_end_age_days FOR a IN follow_up.absences
        ]) AS may_be_old
    FROM people
    JOIN follow_up USING (person_id)
    LEFT JOIN first_diagnoses USING (person_id)
)

SELECT
    person_id,
    prediction_date,
    CASE
        WHEN prediction_date IS NULL THEN 'no diagnosis of the index'
        WHEN is_before_entry THEN 'had the diagnosis of the index before entry'
        WHEN may_be_old THEN 'the diagnosis of the index may be an old one that came to light'
        WHEN prediction_date >= exit_date OR left_before(absences, prediction_date) IS NOT NULL
            THEN 'not followed after the index date'
        WHEN NOT is_aged(birth_date, prediction_date, getvariable('ages')) THEN 'outside the ages at the index date'
    END AS drop_reason
FROM dated
