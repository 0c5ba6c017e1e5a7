SELECT
    * REPLACE (
        named_sex(sex) AS sex,
        CASE WHEN lower(bmi) IN ('low', 'mid', 'high') THEN lower(bmi) END AS bmi,
        CASE WHEN lower(smoking) IN ('low', 'mid', 'high') THEN lower(smoking) END AS smoking,
        CASE WHEN lower(alcohol) IN ('low', 'mid', 'high') THEN lower(alcohol) END AS alcohol
    ),
    NULL AS drop_reason
FROM people_file
