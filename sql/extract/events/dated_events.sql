-- An event that is dated only to its month or year lies within the person's life, and is known when that has ended.
WITH lives AS (
    SELECT person_id, min(birth_date) AS born, max(least(exit_date, death_date)) AS ended
    FROM raw_people
    SEMI JOIN (FROM events_file WHERE date_period IS NOT NULL) USING (person_id)
    GROUP BY person_id
)

SELECT
    events.* REPLACE (
        CASE
            WHEN date_period IS NULL THEN events.date
            ELSE least(greatest(least(greatest(events.date, born), ended, known_date), date_period.first), date_period.last)
        END AS date,
        coalesce(known_date, date_period.last) AS known_date
    ),
    CASE
        WHEN level_key(refuted) IN ('1', 'true', 't', 'yes', 'y', 'ja') OR lower(refuted) SIMILAR TO getvariable('doubted')
            THEN 'refuted, suspected or deleted'
    END AS doubt
FROM events_of_kinds AS events
LEFT JOIN lives USING (person_id)
