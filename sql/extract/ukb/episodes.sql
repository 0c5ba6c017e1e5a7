-- A stay has an episode for each consultant, and is coded when the last of them ends.
WITH dated AS (
    SELECT
        person_id,
        episode,
        coalesce(real_day(start_date), real_day(admission_date), real_day(end_date), real_day(discharge_date)) AS day,
        coalesce(real_day(admission_date), day) AS admission_day,
        greatest(day, real_day(end_date), real_day(discharge_date)) AS last_day
    FROM hesin
)

SELECT
    person_id,
    episode,
    min(day) AS start_date,
    min(admission_day) AS stay,
    max(max(last_day)) OVER (PARTITION BY person_id, min(admission_day)) AS known_date,
    CASE WHEN min(day) < max(day) THEN 'an ins_index that different episodes share' END AS episode_fault,
    true AS has_episode
FROM dated
GROUP BY person_id, episode
