-- The levels of BMI, smoking and alcohol are those of Delphi's code (Shmatko et al., Nature 2025).
SELECT
    person_id,
    CASE f31 WHEN 0 THEN 'female' WHEN 1 THEN 'male' END AS sex,
    birth_date,
    greatest(birth_date, gp_start_date) AS records_start_date,
    entry_date,
    least(loss_date, last_end_date) AS exit_date,
    CASE WHEN death_date <= least(death_date, last_end_date) THEN death_date END AS death_date,
    least(hospital_end_date, gp_end_date) AS hospital_end_date,
    least(cancer_end_date, gp_end_date) AS cancer_end_date,
    death_end_date,
    f54::INTEGER::VARCHAR AS centre,
    CASE WHEN assessment_date IS NULL THEN NULL WHEN f21001 > 28 THEN 'high' WHEN f21001 > 22 THEN 'mid'
        WHEN f21001 > 0 THEN 'low' END AS bmi,
    CASE WHEN assessment_date IS NULL THEN NULL WHEN f1239 = 1 THEN 'high' WHEN f1239 = 2 THEN 'mid'
        WHEN f1239 = 0 THEN 'low' END AS smoking,
    CASE WHEN assessment_date IS NULL THEN NULL WHEN f1558 = 1 THEN 'high' WHEN f1558 IN (2, 3) THEN 'mid'
        WHEN f1558 IN (4, 5, 6) THEN 'low' END AS alcohol,
    assessment_date AS lifestyle_date,
    drop_reason
FROM (
    SELECT
        *,
        -- Someone is followed while any register sees them. One with no end of its own runs to follow_up_end.
        CASE WHEN hospital_end_date IS NOT NULL AND cancer_end_date IS NOT NULL AND death_end_date IS NOT NULL
            THEN greatest(hospital_end_date, cancer_end_date, death_end_date) END AS last_end_date
    FROM participants
)
