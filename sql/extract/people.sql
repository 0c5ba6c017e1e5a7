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
        WHEN sex <> getvariable('sex') THEN 'eligibility: sex'
        WHEN NOT is_aged(birth_date, day, getvariable('ages')::INTEGER[]) THEN 'eligibility: age'
        WHEN day - records_start_date < floor(getvariable('history_years')::DOUBLE * 365.25)
            THEN 'eligibility: history too short'
        WHEN has_excluded THEN 'eligibility: has an excluded disease'
        WHEN getvariable('needs_disease') AND has_required IS NOT true THEN 'eligibility: lacks a required disease'
    END AS drop_reason
FROM judged
