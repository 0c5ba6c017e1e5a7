-- As in Ben Shoham and Rappoport (arXiv:2305.13052), one of a person's later visits is drawn to be predicted from those
-- before it. Each visit draws a lot from the seed, the id and its number, and the lowest wins. So the draw is uniform,
-- nobody's records move another's example, and a new visit changes the person's own only by winning.
WITH histories AS (
    SELECT
        person_id,
        list_sort(list({visit: visit, age_years: age_years, year: year, groups: groups})) AS visits,
        arg_min(visit - 1, (uniform_hash('visit:' || getvariable('seed') || ':' || person_id || ':' || visit), visit))
            FILTER (visit > 1 AND list_has_any(groups, getvariable('groups'))) AS input_visits
    FROM known_visits
    WHERE hash(person_id) % getvariable('parts') = getvariable('part')
    GROUP BY person_id
)

SELECT
    person_id,
    split,
    tuning,
    centre,
    input_visits,
    [v.age_years FOR v IN visits] AS age_years,
    [v.year FOR v IN visits] AS years,
    [v.groups FOR v IN visits] AS groups,
    CASE WHEN visits IS NULL THEN 'no visit' END AS drop_reason
FROM splits
LEFT JOIN histories USING (person_id)
LEFT JOIN centres USING (person_id)
WHERE hash(person_id) % getvariable('parts') = getvariable('part')
