-- Everyone who is asked about, with their visits up to the day. `given_visits` has each visit's number, age, year and groups.
WITH histories AS (
    SELECT person_id, list_sort(list({visit: visit, age_years: age_years, year: year, groups: groups})) AS visits
    FROM given_visits
    GROUP BY person_id
)

SELECT
    person_id,
    exit_age_days,
    coalesce(len(visits), 0) AS input_visits,
    [v.age_years FOR v IN coalesce(visits, [])] AS age_years,
    [v.year + coalesce(getvariable('last_year') - visits[-1].year, 0) FOR v IN coalesce(visits, [])] AS years,
    [v.groups FOR v IN coalesce(visits, [])] AS groups,
    first_few(list_sort(list_distinct([
        code FOR code IN flatten([v.groups FOR v IN visits]) IF NOT list_contains(getvariable('groups'), code)
    ]))) AS unknown_codes
FROM asked
JOIN follow_up USING (person_id)
LEFT JOIN histories USING (person_id)
ORDER BY person_id
