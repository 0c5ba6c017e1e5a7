-- The effects between the commonest diseases, and the strongest on each outcome.
WITH commonest AS (
    SELECT code FROM {disease_map} ORDER BY n_cases DESC, code LIMIT getvariable('commonest')
)
FROM {shap_effects}
WHERE n_people >= getvariable('min_people')
QUALIFY (token IN (FROM commonest) AND outcome IN (FROM commonest))
    OR row_number() OVER (PARTITION BY outcome ORDER BY abs(ln(rate_ratio)) DESC, token) <= getvariable('strongest')
ORDER BY ALL
