-- As `periods`, for people who are followed for a year after each contact. The dead exit on their day of death, and
-- their last absence shows whether it was seen. A gap between periods stays, unless it too begins at a contact.
WITH spans AS (
    SELECT person_id, min(first_date) AS first_date, max(last_date) AS last_date FROM contacts GROUP BY person_id
),

gaps AS (
    SELECT person_id, list(gap) AS gaps
    FROM (SELECT person_id, unnest(absences) AS gap FROM periods) AS own
    WHERE NOT EXISTS (FROM contacts WHERE contacts.person_id = own.person_id AND last_date = gap.leave_date)
    GROUP BY person_id
),

-- Dates in the future are placeholders, unless the whole extract is shifted there.
data_end AS (
    SELECT coalesce(
        getvariable('follow_up_end')::DATE, max(last_date) FILTER (last_date <= getvariable('today')), max(last_date)
    ) AS end_date
    FROM (SELECT last_date FROM contacts UNION ALL SELECT exit_date FROM periods)
)

SELECT
    person_id,
    first_date AS records_start_date,
    coalesce(death_date, greatest(first_date, least(last_date + 365, end_date))) AS exit_date,
    if(gaps IS NULL, absences, joined_absences(list_concat(absences, gaps))) AS absences
FROM spans
CROSS JOIN data_end
LEFT JOIN lapses USING (person_id)
LEFT JOIN gaps USING (person_id)
LEFT JOIN (SELECT person_id, min(death_date) AS death_date FROM death_file GROUP BY person_id) USING (person_id)
