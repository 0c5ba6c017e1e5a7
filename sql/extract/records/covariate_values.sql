-- For each code and unit of a covariate: its conversion, its median as given, the values that it cannot have, and all values.
SELECT
    covariate,
    value_factor,
    value_offset,
    median(value),
    count(*) FILTER (converted NOT BETWEEN low AND high OR high = 1 AND converted NOT IN (0, 1)),
    count(*)
FROM (
    SELECT codes.*, value, value * value_factor + value_offset AS converted
    FROM measurements
    JOIN covariate_codes AS codes
        ON kind = 'measurement'
        AND measurements.system = codes.system
        AND measurements.code = codes.code
        AND measurements.unit IS NOT DISTINCT FROM codes.unit
)
GROUP BY covariate, system, code, unit, value_factor, value_offset
ORDER BY ALL
