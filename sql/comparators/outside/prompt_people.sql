-- What a language model is told of each person in its sample. Validation people are drawn first, since only
-- they are new to the fitted models that it is compared with.
WITH sample AS (
    FROM (SELECT DISTINCT person_id, split, prediction_date, cutoff_age_days FROM windows)
    QUALIFY row_number() OVER (
        ORDER BY split <> 'validation', md5('prompts:' || getvariable('seed') || ':' || person_id)
    ) <= getvariable('n_people')
),

histories AS (
    SELECT
        person_id,
        string_agg(token, ', ' ORDER BY age_days, token) FILTER (is_disease(token)) AS codes,
        max(split_part(token, '_', 2)) FILTER (starts_with(token, 'bmi_')) AS bmi,
        max(split_part(token, '_', 2)) FILTER (starts_with(token, 'smoking_')) AS smoking,
        max(split_part(token, '_', 2)) FILTER (starts_with(token, 'alcohol_')) AS alcohol
    FROM sequences
    JOIN sample USING (person_id)
    WHERE known_age_days <= cutoff_age_days
    GROUP BY person_id
)

SELECT
    person_id,
    concat_ws(
        '; ',
        'age ' || date_sub('year', birth_date, prediction_date),
        sex,
        'body mass index ' || replace(histories.bmi, 'mid', 'normal'),
        'smoking ' || amounts[histories.smoking],
        'alcohol use ' || amounts[histories.alcohol],
        'diagnoses ' || coalesce(codes, 'none')
    ) AS description
FROM histories
JOIN people USING (person_id)
JOIN sample USING (person_id)
CROSS JOIN (SELECT MAP {'low': 'none or rare', 'mid': 'moderate', 'high': 'daily or heavy'} AS amounts)
