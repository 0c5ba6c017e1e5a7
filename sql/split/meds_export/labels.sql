-- One task. MEDS labels have no censoring time, so someone who was not seen through the window has no label.
SELECT
    subject_id,
    prediction_date::TIMESTAMP AS prediction_time,
    label IS NOT NULL AS boolean_value,
    CASE
        WHEN windows.sex <> getvariable('only_sex') THEN 'of a sex that cannot have the outcome'
        WHEN label = 'prevalent' THEN 'had the outcome before the window'
        WHEN label IS NULL AND window_days > least(
            CASE WHEN 'hospital' IN getvariable('registers') THEN hospital_days END,
            CASE WHEN 'cancer' IN getvariable('registers') THEN cancer_days END,
            CASE WHEN 'death' IN getvariable('registers') THEN death_days END
        ) THEN 'not followed through the window'
    END AS drop_reason
FROM windows
JOIN subjects USING (person_id)
LEFT JOIN (FROM labels WHERE outcome = getvariable('outcome')) USING (person_id, horizon_years)
WHERE horizon_years = getvariable('horizon_years')
