-- The starts that lie in a person's time at risk, and the last day of the window on which each register sees them.
-- Death within the window is no loss to follow-up. Every window closes by the cut-off, so no later date can matter.
WITH seen AS (
    SELECT
        person_id,
        people.birth_date,
        start_date,
        close_date,
        CASE WHEN death_date <= close_date THEN death_date END AS died_on,
        register,
        least(
            close_date,
            CASE WHEN death_date IS DISTINCT FROM people.birth_date + to_age_days THEN people.birth_date + to_age_days END,
            CASE register WHEN 'hospital' THEN hospital_end_date WHEN 'cancer' THEN cancer_end_date ELSE death_end_date END
        ) AS seen_date
    FROM starts
    JOIN people USING (person_id)
    JOIN at_risk USING (person_id)
    WHERE close_date <= getvariable('cutoff')
        AND age_in_days(people.birth_date, start_date) BETWEEN from_age_days AND to_age_days - 1
),

followed AS (
    SELECT
        person_id,
        age_in_days(birth_date, start_date) AS age_days,
        start_date,
        close_date,
        any_value(died_on) AS death_date,
        -- A register that does not see the person at the start sees none of the window.
        coalesce(max(seen_date) FILTER (register = 'hospital'), any_value(start_date)) AS hospital_date,
        coalesce(max(seen_date) FILTER (register = 'cancer'), any_value(start_date)) AS cancer_date,
        coalesce(max(seen_date) FILTER (register = 'death'), any_value(start_date)) AS death_register_date
    FROM seen
    GROUP BY person_id, birth_date, start_date, close_date
)

SELECT
    (row_number() OVER (ORDER BY person_id, start_date) - 1)::INTEGER AS example,
    (dense_rank() OVER (ORDER BY person_id) - 1)::INTEGER AS person,
    *
FROM followed
JOIN (SELECT person_id, sex, split, tuning FROM follow_up) USING (person_id)
