-- Being eligible on a day means being alive on it, so that day becomes the entry.
WITH judged AS (
    SELECT *, coalesce(getvariable('day')::DATE, entry_date) AS day
    FROM candidates
    LEFT JOIN earlier_diseases USING (person_id)
)

SELECT
    * REPLACE (day AS entry_date),
    CASE
        WHEN person_id IN (FROM people_in_doubt) THEN 'a death, entry or exit with no readable date'
        WHEN fault IS NOT NULL THEN fault
        WHEN getvariable('day') IS NOT NULL AND (
            day NOT BETWEEN greatest(entry_date, records_start_date) AND exit_date
            OR death_date <= day
            OR left_before(absences, day) IS NOT NULL
        ) THEN 'eligibility: not followed on the day'
        ELSE 'eligibility: ' || unmet_rule(sex, birth_date, records_start_date, day, has_excluded, has_required)
    END AS drop_reason
FROM judged
