-- The measurements that the study names as covariates, with their values in the covariate's unit.
SELECT person_id, date, known_date, value, codes.*, value * value_factor + value_offset AS converted
FROM measurements
JOIN covariate_codes AS codes
    ON kind = 'measurement'
    AND measurements.system = codes.system
    AND measurements.code = codes.code
    AND measurements.unit IS NOT DISTINCT FROM codes.unit
