-- A birth, death or exit that is known only to its month or year is moved within that, to fit the person's other dates.
-- Someone who died in 2021 and has a diagnosis in November of it did not die on 1 July.
WITH rough AS (
    SELECT DISTINCT person_id, birth_date_period AS born, coalesce(death_date_period, exit_date_period) AS ended
    FROM people_file
    WHERE coalesce(born, ended) IS NOT NULL
),

seen AS (
    SELECT
        person_id,
        min(date) FILTER (date >= born.first) AS first_seen,
        max(date) FILTER (date <= ended.last) AS last_seen
    FROM events_file
    JOIN rough USING (person_id)
    WHERE date_period IS NULL
    GROUP BY person_id
),

spans AS (
    SELECT
        *,
        least(first_seen, records_start_date, entry_date, exit_date, death_date) AS first_alive,
        greatest(last_seen, records_start_date, entry_date, birth_date) AS last_alive
    FROM people_file
    LEFT JOIN seen USING (person_id)
),

deaths AS (
    SELECT * REPLACE (
        CASE
            WHEN death_date_period IS NULL THEN death_date
            WHEN exit_date_period IS NULL AND is_in_period(exit_date, death_date_period) THEN exit_date
            ELSE least(greatest(death_date, last_alive), death_date_period.last)
        END AS death_date
    )
    FROM spans
)

SELECT * REPLACE (
    if(birth_date_period IS NULL, birth_date, greatest(least(birth_date, first_alive), birth_date_period.first))
        AS birth_date,
    CASE
        WHEN exit_date_period IS NULL THEN exit_date
        WHEN is_in_period(death_date, exit_date_period) THEN death_date
        ELSE least(greatest(exit_date, last_alive), exit_date_period.last)
    END AS exit_date
)
FROM deaths
