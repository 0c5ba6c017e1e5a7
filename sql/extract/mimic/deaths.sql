-- Deaths of admitted patients: all, those with a dod, and those clearly after the last discharge.
SELECT count(coalesce(dod, death_time::DATE)), count(dod), count(*) FILTER (dod > last_discharge + 1)
FROM (
    SELECT person_id, max(discharge_time)::DATE AS last_discharge, max(death_time) AS death_time
    FROM raw_admissions
    GROUP BY person_id
)
JOIN patients USING (person_id)
