-- From release 2.0 about two in three deaths come after the last discharge, from state records. Before it, none do.
-- A handful of deaths cannot tell the two apart, and then the later releases are assumed.
SELECT count(*) FILTER (dod > last_discharge + 1) * 50 > count(*) FILTER (has_died) OR count(*) FILTER (has_died) < 20
FROM (
    SELECT person_id, max(discharge_time)::DATE AS last_discharge, max(death_time) AS death_time
    FROM raw_admissions
    GROUP BY person_id
)
JOIN patients USING (person_id),
LATERAL (SELECT coalesce(dod, death_time::DATE) IS NOT NULL AS has_died)
