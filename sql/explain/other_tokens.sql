-- What a Cox model adjusts for: the tokens that move the outcome's modelled rate the most across the cohort.
SELECT token
FROM shap_effects
WHERE outcome = getvariable('outcome')
    AND token NOT IN ('female', 'male')
    AND NOT list_contains(getvariable('left_out'), token)
    AND n_people >= getvariable('fewest_people')
ORDER BY n_people * ln(rate_ratio) ** 2 DESC, token
LIMIT getvariable('tokens')
