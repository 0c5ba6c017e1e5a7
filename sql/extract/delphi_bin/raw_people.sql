SELECT
    person_id,
    min(token) FILTER (token IN ('female', 'male')) AS sex,
    birth_date,
    min(date) FILTER (token = 'death') AS death_date,
    coalesce(birth_date + getvariable('end_age_days')::INTEGER, max(date)) AS end_date,
    -- The last step of a sampled life may cross the age limit, and is no follow-up.
    least(end_date, death_date) AS exit_date,
    arg_min(token[5:], (date, token)) FILTER (token ^@ 'bmi_') AS bmi,
    arg_min(token[9:], (date, token)) FILTER (token ^@ 'smoking_') AS smoking,
    arg_min(token[9:], (date, token)) FILTER (token ^@ 'alcohol_') AS alcohol,
    max(date) FILTER (regexp_matches(token, '^(bmi|smoking|alcohol)_')) AS lifestyle_date,
    -- Lifestyle is asked at recruitment, so the person was alive then.
    CASE WHEN lifestyle_date <= exit_date THEN lifestyle_date END AS entry_date,
    min(split) AS given_split,
    CASE
        WHEN count(DISTINCT split) > 1 THEN 'in both train.bin and val.bin'
        WHEN count(DISTINCT token) FILTER (token IN ('female', 'male')) > 1 THEN 'tokens of both sexes'
    END AS drop_reason
FROM tokens
GROUP BY person_id, birth_date
