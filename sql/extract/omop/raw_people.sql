-- A birth that is known only to its year is on 1 July, or earlier in that year if the person is seen earlier.
-- Many ETLs fill birth_datetime with 1 January then, so that day says nothing.
WITH sites AS (
    -- Two sites of one name stay two.
    SELECT
        care_site_id AS site,
        if(count(*) OVER (PARTITION BY name) > 1, name || ' (' || care_site_id || ')', name) AS site_name
    FROM (SELECT care_site_id, tidy_name(min(care_site_name)) AS name FROM care_site_file GROUP BY care_site_id)
),

born AS (
    SELECT
        *,
        CASE WHEN year_of_birth BETWEEN 1800 AND 9998 THEN year_of_birth END AS year,
        CASE WHEN month_of_birth BETWEEN 1 AND 12 THEN month_of_birth END AS month
    FROM person_file
)

SELECT
    person_id,
    CASE try_cast(gender_concept_id AS BIGINT) WHEN 8532 THEN 'female' WHEN 8507 THEN 'male' ELSE named_sex(source_gender) END
        AS sex,
    coalesce(
        try(make_date(year, month, day_of_birth)),
        CASE WHEN year(birth_datetime) = year AND dayofyear(birth_datetime) > 1 THEN birth_datetime END,
        make_date(year, month, 1),
        CASE WHEN year IS NULL THEN birth_datetime ELSE greatest(
            make_date(year, 1, 1),
            least(make_date(year, 7, 1), death_date, seen.first_date, CASE WHEN year(records_start_date) = year THEN records_start_date END)
        ) END
    ) AS birth_date,
    records_start_date,
    exit_date,
    death_date,
    absences,
    coalesce(site_name, nullif(coalesce(care_site_id, first_site), '0')) AS centre,
    CASE
        WHEN person_id IS NULL OR records_start_date IS NOT NULL THEN NULL
        WHEN seen.first_date IS NULL THEN 'never observed'
        ELSE 'records but no observation period'
    END AS drop_reason
FROM born
LEFT JOIN observed USING (person_id)
LEFT JOIN seen USING (person_id)
LEFT JOIN (SELECT person_id, min(death_date) AS death_date FROM death_file GROUP BY person_id) USING (person_id)
LEFT JOIN first_sites USING (person_id)
LEFT JOIN sites ON site = coalesce(care_site_id, first_site)
