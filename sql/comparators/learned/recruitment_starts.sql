SELECT
    person_id,
    assessment_date AS start_date,
    (assessment_date + to_years(getvariable('recruitment_years')::INTEGER))::DATE AS close_date
FROM recruits
