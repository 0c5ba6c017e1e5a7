-- A visit is the disease groups that became known on one day, as a stay of MIMIC-IV is at its discharge. So the visits
-- known at any cut-off are a person's first ones, and no input was recorded after the visit that it predicts.
-- What two registers report for the same day counts once, or the one would predict the other.
WITH reported AS (
    SELECT person_id, coalesce(block, token_of(least(code, mapped_from))) AS disease_group, min(known_date) AS known_date
    FROM diagnoses
    LEFT JOIN blocks ON if(getvariable('by_whole_code'), code, token_of(least(code, mapped_from))) = category
    WHERE hash(person_id) % getvariable('parts') = getvariable('part')
    GROUP BY person_id, disease_group, date
),

days AS (
    SELECT person_id, known_date, list_sort(list_distinct(list(disease_group))) AS groups
    FROM reported
    GROUP BY person_id, known_date
)

SELECT
    person_id,
    (row_number() OVER (PARTITION BY person_id ORDER BY known_date))::INTEGER AS visit,
    date_sub('year', birth_date, known_date)::INTEGER AS age_years,
    year(known_date)::INTEGER AS year,
    groups,
    known_date
FROM days
JOIN people USING (person_id)
