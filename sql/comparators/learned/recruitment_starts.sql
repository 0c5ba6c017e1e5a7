SELECT
    person_id,
    day AS start_date,
    (day + to_years(getvariable('recruitment_years')::INTEGER))::DATE AS close_date
FROM recruits
